#!/usr/bin/env bash
# Python environments for the scripts that need packages from PyPI, as a function to source.

# prepare_venv FOLDER REQUIREMENTS: makes the environment if it is not there, and installs into it.
prepare_venv() {
  if [[ ! -x $1/bin/pip ]] && ! python3 -m venv "$1" >&2; then
    echo "cannot make a Python environment in $1: is python3-venv installed?" >&2
    exit 2
  fi
  "$1/bin/pip" install --quiet --no-compile --disable-pip-version-check -r "$2" >&2
}
