# shellcheck shell=bash disable=SC2034
# The packages that Systile needs, and the set-up that the other scripts share. Source it; do not run it.

build_packages=(
  ccache
  cmake
  flatbuffers-compiler
  g++
  libcli11-dev
  libeigen3-dev
  libexif-dev
  libflatbuffers-dev
  libfmt-dev
  libgmock-dev
  libgtest-dev
  liblz4-dev
  libonnx-dev
  libprotobuf-dev
  libprotozero-dev
  libstb-dev
  libtbb-dev
  libwebp-dev
  libxxhash-dev
  libzip-dev
  make
  ninja-build
  nlohmann-json3-dev
  protobuf-compiler
  verilator
  zlib1g-dev
)

# What only the tests and the linters need.
test_packages=(
  device-tree-compiler
  libxrt-dev
  python3
  tcl
  uuid-dev
)
sanitizer_packages=(
  clang
  libclang-rt-dev
  llvm
)
lint_packages=(
  git
  python3-venv
  shellcheck
)
# From PyPI: the linters, and the libraries whose types mypy reads. Versions disagree, so they are fixed. Before 21,
# clang-tidy also searches the system's headers, which takes several times as long.
lint_requirements=(
  clang-format==14.0.6
  clang-tidy==22.1.8
  mypy==2.5.0
  numpy
  onnx
  ruff==0.17.8
)
# What the Python module and its tests need, from Debian and from PyPI.
python_packages=(
  jq
  python3-dev
  python3-venv
)
python_requirements=(
  nanobind==3.1.0
  numpy
  onnx
  onnxruntime
  pytest
  scikit-build-core
)
# From conda-forge: the headers for the execution provider.
onnxruntime_package='onnxruntime-cpp=1.24.2=*_cpu'
# What talks to the ECPIX-5's system from Python. `systile bitstream` installs its own tools.
ecp5_requirements=(
  litex==2024.12
  migen==0.10.0
  numpy
)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

is_installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) =~ ^installed ]]; }

# Prints the version of the package that apt would install, if it knows one.
apt_version() {
  command -v apt-cache >/dev/null || return 0
  LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9][0-9.]*\).*/\2/p'
}

# Stops if the Verilator on PATH, or else the one that apt would install, is too old.
refuse_old_verilator() {
  local version oldest=5.006
  if command -v verilator >/dev/null; then
    version=$(verilator --version | cut -d ' ' -f 2)
  else
    version=$(apt_version verilator)
  fi
  [[ -z $version ]] || printf '%s\n' $oldest "$version" | sort --check=quiet --version-sort ||
    die "this system's Verilator is $version, and Systile needs $oldest or later. Either:
  - use Ubuntu 24.04, Debian 12 or a later system; a container will do:
      docker run -it -v \"\$PWD:/systile\" -w /systile debian:13
  - or put a newer Verilator first on PATH, and run this again:
      micromamba create -p ~/verilator -c conda-forge verilator
      mkdir -p ~/.local/bin && ln -s ~/verilator/bin/verilator ~/.local/bin/ && export PATH=~/.local/bin:\$PATH"
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  if [[ " $* " == *" verilator "* ]]; then refuse_old_verilator; fi
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. Systile needs your system's equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $package == verilator ]] && command -v verilator >/dev/null; then continue; fi
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "sudo is not installed. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One broken third-party source fails the update, though the lists that matter have arrived.
  "${apt[@]}" update >&2 || say "Some package lists could not be updated"
  if [[ " $* " == *" verilator "* ]]; then refuse_old_verilator; fi
  if [[ " ${missing[*]} " == *" libxrt-dev "* && -z $(apt_version libxrt-dev) ]]; then
    say "This system has no libxrt-dev, so the tests of the device xrt will be skipped"
    mapfile -t missing < <(printf '%s\n' "${missing[@]}" | grep -vx libxrt-dev)
    ((${#missing[@]})) || return 0
  fi
  say "Installing ${missing[*]}"
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2 ||
    die "could not install ${missing[*]}"
}

require_verilator() {
  command -v verilator >/dev/null || die "Verilator is not installed"
  refuse_old_verilator
}

# SYSTILE_WERROR=ON makes warnings errors, as in CI. The build folder remembers it.
configure() {
  cmake --preset default --log-level=WARNING ${SYSTILE_WERROR:+"-DSYSTILE_WERROR=$SYSTILE_WERROR"} >/dev/null
}

# Builds the named targets. CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs.
build() {
  require_verilator
  configure
  say "Building in $PWD/build"
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# Builds the named targets with the preset `address` or `thread`, in the folder of that name in build/.
build_sanitized() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
  cmake --preset "$1" --log-level=WARNING >/dev/null
  say "Building in $PWD/build/$1"
  cmake --build "build/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}" >&2
}

# Prints the folder for downloaded tools, which all checkouts share.
tools_folder() {
  echo "${SYSTILE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/systile}/tools"
}

# Prints the folder of a Python environment with the named requirements, making it on first use.
python_environment() {
  local folder
  folder=$(tools_folder)/python-$({ python3 --version && echo "$@"; } | sha256sum | cut -c 1-12)
  mkdir -p "$folder"
  (
    flock 9
    [[ -e $folder/complete ]] && exit
    say "Installing $* in $folder"
    python3 -m venv "$folder" && "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" &&
      touch "$folder/complete"
  ) 9>"$folder.lock" >&2 || die "could not install $*"
  echo "$folder"
}

# Sets ONNXRUNTIME_ROOT, unless it is set, to a folder with ONNX Runtime's headers. Fails without micromamba.
install_onnxruntime_headers() {
  [[ -z ${ONNXRUNTIME_ROOT:-} ]] || return 0
  local folder
  folder=$(tools_folder)/onnxruntime-$(cut -d = -f 2 <<<"$onnxruntime_package")
  if [[ ! -e $folder/complete ]] && ! command -v micromamba >/dev/null; then
    say "The execution provider needs ONNX Runtime's headers: install micromamba, or set ONNXRUNTIME_ROOT"
    return 1
  fi
  mkdir -p "$(tools_folder)"
  (
    flock 9
    [[ -e $folder/complete ]] && exit
    say "Installing $onnxruntime_package in $folder"
    rm -rf "$folder"
    micromamba create --quiet --yes --no-deps --prefix "$folder" --channel conda-forge "$onnxruntime_package" &&
      touch "$folder/complete"
  ) 9>"$folder.lock" >&2 || die "could not install $onnxruntime_package"
  export ONNXRUNTIME_ROOT=$folder
}

# Adds the Python module to the named build folder, and prints the folder of the environment that it is built for.
configure_python() {
  local environment
  install_packages "${python_packages[@]}"
  environment=$(python_environment "${python_requirements[@]}") || exit
  cmake --preset default --log-level=WARNING -DSYSTILE_PYTHON=ON "-DPython_EXECUTABLE=$environment/bin/python" \
    -B "$@" >/dev/null || exit
  echo "$environment"
}
