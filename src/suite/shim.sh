#!/bin/sh
# Stands first on a gate's PATH as `cargo`, `go` and `node`. To a test run it adds the flags that make the runner
# name its tests, and for an experiment those that narrow it. Any other call goes to the real program unchanged.
# shellcheck disable=SC2016,SC2154

shims=${0%/*} program=${0##*/}
# shellcheck source=/dev/null
. "$shims/settings"
report=$reports/$$

others=:$PATH:
while [ "${others#*:"$shims":}" != "$others" ]; do others=${others%%:"$shims":*}:${others#*:"$shims":}; done
others=${others#:} others=${others%:}
real=$(PATH=$others && command -v "$program") || { echo "sh: $program: not found" >&2; exit 127; }

# Runs the real program with the quoted words $2 after the first $1 of the remaining arguments. Whatever the tests
# themselves start is left alone.
run_with() {
    before=$1 words=$2 all=
    shift 2
    place=0
    while [ $place -le $# ]; do
        [ $place = 0 ] || all="$all \"\${$place}\""
        [ $place != "$before" ] || all="$all $words"
        place=$((place + 1))
    done
    PATH=$others
    [ -n "$own_addopts" ] && PYTEST_ADDOPTS=$own_addopts || unset PYTEST_ADDOPTS
    eval "exec \"\$real\" $all"
}

has() {
    case $arguments in *" $1 "* | *" $1="*) return 0 ;; esac
    return 1
}

for_cargo() {
    at=1
    case $1 in +*) at=2 ;; esac
    eval "verb=\${$at} next=\${$((at + 1))}"
    case $verb/$next in
    nextest/run | nextest/r)
        printf '[profile.default]\nfail-fast = false\n[profile.default.junit]\npath = "%s"\nreport-skipped = "all"\n' \
            "$report.nextest" >"$report.toml" || return
        run_with $((at + 1)) '--tool-config-file "reconvene:$report.toml" '"$only_cargo" "$@"
        ;;
    test/* | t/*)
        # Quiet output names no test that passes.
        for word; do
            shift
            case $word in -q | --quiet) ;; *) set -- "$@" "$word" ;; esac
        done
        has -- || [ -z "$only_cargo" ] || set -- "$@" --
        eval "set -- \"\$@\" $only_cargo"
        has --no-fail-fast && run_with 0 '' "$@"
        run_with $at --no-fail-fast "$@"
        ;;
    esac
}

for_go() {
    [ "$1" = test ] || return
    case $2 in -C) at=3 ;; -C=*) at=2 ;; *) at=1 ;; esac
    run_with $at "-v $only_go" "$@"
}

for_node() {
    at=0 last=
    for word; do
        at=$((at + 1))
        case $last/$word in
        */--test) for_node_test "$@"; return ;;
        */-e | */-p | */--eval | */--print) return ;;
        --import/* | -r/* | --require/* | --loader/* | --env-file/* | --test-*/* | */tsx | */tsx/dist/cli.mjs) ;;
        */jest | */bin/jest.js) for_jest "$@"; return ;;
        */vitest | */vitest.mjs) for_vitest "$@"; return ;;
        *) [ "${word#-}" != "$word" ] || return ;;
        esac
        last=${word%%=*}
        [ "$last" = "$word" ] || last=
    done
}

# Reporters and destinations pair up in order, and a lone reporter may have none.
for_node_test() {
    case $NODE_OPTIONS in *--test-reporter*) return ;; esac
    flags='--test-reporter=junit "--test-reporter-destination=$report.node"'
    has --test-reporter || flags="$flags --test-reporter=spec"
    has --test-reporter-destination || flags="$flags --test-reporter-destination=stdout"
    # Files would be added to the command's own, so they are named only where it names none.
    [ $at != $# ] || eval "set -- \"\$@\" $files_node"
    case $1 in */tsx | */cli.mjs) at=1 ;; *) at=0 ;; esac
    run_with $at "$flags $only_node" "$@"
}

for_jest() {
    has --json || has --outputFile || run_with $at "$only_jest"' --json "--outputFile=$report.jest"' "$@"
}

for_vitest() {
    has --outputFile || has --outputFile.json && return
    flags='--reporter=json "--outputFile.json=$report.jest"'
    if ! has --reporter; then
        # The flag replaces the reporters that the project configures, so it is added only if those merely print.
        prints="reporters *: *\[? *(['\"](default|verbose|dot|tree|minimal|github-actions)['\"],? *)+(\]|,?\$)"
        named= last=
        for word; do
            case $last/$word in -c/* | --config/* | */--config=*) named=${word#--config=} ;; esac
            last=$word
        done
        grep -hs reporters vitest.config.* vite.config.* "$named" | grep -Eqv "$prints" && return
        flags="--reporter=default $flags"
    fi
    eval "next=\${$((at + 1))}"
    case $next in run) at=$((at + 1)) ;; '' | -* | */*) ;; *) return ;; esac
    run_with $at "$only_vitest $flags" "$@"
}

arguments=" $* "
call="$$ $program $# ${#arguments}"
if [ "$RECONVENE_SHIM" = "$call" ]; then
    # A version manager has handed this very call back.
    PATH=${others#*"${real%/*}":}
    exec "$program" "$@"
fi
[ -n "$PYTEST_CURRENT_TEST" ] || "for_$program" "$@"
RECONVENE_SHIM=$call exec "$real" "$@"
