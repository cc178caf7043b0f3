# shellcheck shell=bash
# Sourced by run and lint: installs the locked packages, unless they are there already.

(
    flock 9
    if ! cmp -s package-lock.json node_modules/.installed; then
        npm ci --silent
        cp package-lock.json node_modules/.installed
    fi
) 9<package.json
