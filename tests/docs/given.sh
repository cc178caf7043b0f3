# shellcheck shell=bash
# Sourced before a block of commands, with the name of its page: what the page's reader has.

here=$(dirname "${BASH_SOURCE[0]}")
unset MINIMQ_URL
export PAGE=$1 NAMESRV_ADDR=127.0.0.1:9876 PATH=$here/bin:$PWD/bin:$PATH
mkdir bin conf
ln -s "$MINIMQ_BIN" bin/minimq
# The next block needs the ports.
trap 'stop_all' EXIT

stop_all() {
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
}

# start ARGUMENT...: leaves a cluster running.
start() {
    local log
    log=$(mktemp -p .)
    "$MINIMQ_BIN" "$@" >"$log" 2>&1 &
    until grep -q 'is ready' "$log"; do
        if ! kill -0 $! 2>/dev/null; then
            cat "$log"
            wait $!
            return
        fi
        sleep 0.02
    done
}

# Presses Ctrl-C for the commands that wait for it, once they have shown that they work.
minimq() {
    case $1 in
    up | demo) stop_all && start "$@" ;;
    tail)
        "$MINIMQ_BIN" "$@" --count 1 &
        while kill -0 $! 2>/dev/null; do "$MINIMQ_BIN" send "$2" news; done
        wait $!
        ;;
    *) "$MINIMQ_BIN" "$@" ;;
    esac
}

# For `cargo run -- ARGUMENT...`.
cargo() { minimq "${@:3}"; }

curl() { command curl --silent --noproxy '*' --fail-with-body "$@"; }

if [[ $1 == http-api ]]; then
    start demo
    export MINIMQ_URL=http://127.0.0.1:9877
else
    start up --ephemeral --config page.toml
fi

case $1 in
configuration)
    cp "$here/../../config/broker.conf" .
    echo '{"maxDelayTimeMills": 604800000}' >rmq-proxy.json
    printf '[[topics]]\nname = "orders"\nqeues = 4\n' >typo.toml
    ;;
containers) MAPPED=10911 ;;
migrating)
    # A second minimq plays RocketMQ. tests/migration goes to a real one.
    start up --ephemeral --free-ports --namesrv-port 19876
    ROCKETMQ=127.0.0.1:19876
    minimq send orders 'order 42'
    minimq export --format json | tee topics.json subscriptionGroup.json >metadata.json
    ;;
security) printf 'accessKey: admin\nsecretKey: change me\n' >conf/tools.yml ;;
testing) minimq send orders 'order 42' --key 42 --tag Paid && minimq send orders 'order 7' --key 7 ;;
testkits) echo 'module shop' >go.mod ;;
troubleshooting) minimq send orders 'order 42' --key 42 --tag paid && python3 "$here/readers.py" ;;
esac >/dev/null
