#!/usr/bin/env bash
# Runs a network and a random program in Icarus Verilog, behind cocotbext-axi's RAM and AXI-Lite master.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}" "${test_packages[@]}" "${python_packages[@]}"
environment=$(python_environment cocotb==2.1.0 cocotbext-axi==0.1.28)

# Debian 12's Icarus, version 11, is too old for the RTL's packages and structs.
icarus=$(tools_folder)/iverilog-13
if [[ ! -x $icarus/bin/iverilog ]]; then
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "Icarus Verilog 13 comes from conda-forge; install micromamba, and this script will fetch it"
  say "Installing conda-forge's iverilog in $icarus"
  "$installer" create --yes --quiet --prefix "$icarus" --override-channels --channel conda-forge iverilog=13
fi

build write_cocotb_jobs
rm -rf build/cocotb
build/bin/write_cocotb_jobs build/cocotb
PATH=$icarus/bin:$PATH "$environment/bin/python" tests/cocotb/run.py build/cocotb
