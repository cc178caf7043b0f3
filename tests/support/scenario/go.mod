module minimq/tests/scenario

go 1.24
