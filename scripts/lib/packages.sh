# shellcheck shell=bash
# What the scripts need, and how it is installed. Source this from the repository's root.

# shellcheck disable=SC2034
build_packages=(
  g++ cmake ninja-build pkg-config ccache mold
  libgrpc++-dev libprotobuf-dev protobuf-compiler libpqxx-dev libpq-dev libjemalloc-dev
  nlohmann-json3-dev
  libyaml-cpp-dev libcli11-dev libfmt-dev libspdlog-dev libabsl-dev libre2-dev prometheus-cpp-dev
  libssl-dev libcrypt-dev libzstd-dev zlib1g-dev libexpected-dev libcurl4-openssl-dev
  libcjose-dev libwslay-dev esbuild node-react-dom catch2 postgresql
)
# shellcheck disable=SC2034
packaging_packages=(dpkg-dev file)
# shellcheck disable=SC2034
test_packages=(pgbouncer python3-venv openssl zsh fish)
# shellcheck disable=SC2034
lint_packages=(clang-format-19 clang-tidy-19 shellcheck)

tools=$PWD/build/tools

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Elsewhere than on Debian and Ubuntu this only names the packages, and the next step says which
# of them it cannot find.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Not Debian or Ubuntu: install your system's counterparts of these if you lack them:" >&2
    echo "  $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  # One broken source of some other software must not stop us.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Asio needs Boost 1.81 for C++20, which is newer than Debian 12's default.
boost_package() {
  if grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release 2>/dev/null; then
    echo libboost1.81-dev
  else
    echo libboost-dev
  fi
}

install_python_tools() {
  local venv=$tools/python
  if ! cmp -s test/requirements.txt "$venv/requirements.txt"; then
    echo "Installing the tests' Python packages in ${venv#"$PWD"/}" >&2
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile \
      --requirement test/requirements.txt
    cp test/requirements.txt "$venv/requirements.txt"
  fi
  export PATH=$venv/bin:$PATH
}

# The web page's formatter, linter, type checker and accessibility checker.
install_web_tools() {
  local folder=server/web
  command -v npm >/dev/null || install_packages npm
  if ! cmp -s $folder/package-lock.json $folder/node_modules/package-lock.json; then
    echo "Installing the web page's tools in $folder/node_modules" >&2
    npm --prefix $folder ci --silent --ignore-scripts
    cp $folder/package-lock.json $folder/node_modules/
  fi
  export PATH=$PWD/$folder/node_modules/.bin:$PATH
}

# It is unpacked rather than installed, because on Debian 12 its package also starts a server.
install_promtool() {
  local prefix=$tools/prometheus
  if command -v promtool >/dev/null || ! command -v apt-get >/dev/null; then return; fi
  if [[ ! -x $prefix/usr/bin/promtool ]]; then
    echo "Unpacking promtool in ${prefix#"$PWD"/}" >&2
    mkdir -p "$prefix"
    as_root apt-get update -qq >&2 || true
    (
      cd "$prefix" || exit
      apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
      dpkg-deb --extract ./*.deb . && rm ./*.deb
    )
  fi
  export PATH=$PATH:$prefix/usr/bin
}

# install_from_conda_forge PREFIX PACKAGE... makes PREFIX anew.
install_from_conda_forge() {
  local prefix=$1 installer
  shift
  if ! installer=$(conda_program); then
    echo "Install micromamba, which is needed to install $*." >&2
    return 1
  fi
  echo "Installing $* in ${prefix#"$PWD"/}" >&2
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "$@" >/dev/null
}

conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# Debian ships neither Kubernetes's servers nor Helm. Without them the tests that need them skip.
install_kubernetes() {
  local prefix=$tools/kubernetes
  if [[ -n ${BERTH_K8S_BIN:-} ]]; then return; fi
  if [[ ! -x $prefix/bin/kube-apiserver || ! -x $prefix/bin/helm ]]; then
    if ! conda_program >/dev/null; then
      echo "Install micromamba to have etcd, Kubernetes and Helm installed for the tests." >&2
      return
    fi
    install_from_conda_forge "$prefix" etcd kubernetes-server kubernetes-client kubernetes-helm
  fi
  export BERTH_K8S_BIN=$prefix/bin
}

# An emulator, and what it boots.
install_real_node() {
  local recipe=test/e2e/real_node/guest/build-disk
  install_packages qemu-system-x86 socat e2fsprogs mmdebstrap openssl python3-venv
  install_python_tools
  install_kubernetes
  [[ -x $tools/coredns/bin/coredns ]] || install_from_conda_forge "$tools/coredns" coredns
  if ! cmp -s $recipe "$tools/guest/build-disk"; then
    echo "Building the guest's disk in ${tools#"$PWD"/}/guest" >&2
    mkdir -p "$tools/guest"
    as_root $recipe "$tools/guest"
    cp $recipe "$tools/guest/"
  fi
}

install_test_tools() {
  install_packages "${test_packages[@]}" "${packaging_packages[@]}"
  # Ubuntu has Chromium only as a snap. Without it the web page's tests skip.
  if grep -qx ID=debian /etc/os-release 2>/dev/null; then install_packages chromium; fi
  install_promtool
  install_python_tools
  install_web_tools
  install_kubernetes
}
