module minimq.dev/minimqtest

go 1.24
