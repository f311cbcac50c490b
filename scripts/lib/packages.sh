# shellcheck shell=bash
# What the scripts need, and how it is installed. Source this from the repository's root.

# shellcheck disable=SC2034
build_packages=(
  g++ cmake ninja-build pkg-config ccache mold
  libgrpc++-dev libprotobuf-dev protobuf-compiler libpqxx-dev libpq-dev libjemalloc-dev
  nlohmann-json3-dev
  libyaml-cpp-dev libcli11-dev libfmt-dev libspdlog-dev libabsl-dev libre2-dev prometheus-cpp-dev
  libssl-dev libcrypt-dev libzstd-dev zlib1g-dev libexpected-dev libcurl4-openssl-dev
  libcjose-dev esbuild node-react-dom catch2 postgresql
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

# The web page's formatter, linter and type checker.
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

# Debian ships neither Kubernetes's servers nor Helm. Without them the tests that need them skip.
install_kubernetes() {
  local prefix=$tools/kubernetes installer
  if [[ -n ${BERTH_K8S_BIN:-} ]]; then return; fi
  if [[ ! -x $prefix/bin/kube-apiserver || ! -x $prefix/bin/helm ]]; then
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "Install micromamba to have etcd, Kubernetes and Helm installed for the tests." >&2
      return
    fi
    echo "Installing etcd, Kubernetes and Helm in ${prefix#"$PWD"/}" >&2
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      etcd kubernetes-server kubernetes-client kubernetes-helm >/dev/null
  fi
  export BERTH_K8S_BIN=$prefix/bin
}

install_test_tools() {
  install_packages "${test_packages[@]}" "${packaging_packages[@]}"
  # Ubuntu has Chromium only as a snap. Without it the web page's tests skip.
  if grep -qx ID=debian /etc/os-release 2>/dev/null; then install_packages chromium; fi
  install_promtool
  install_python_tools
  install_kubernetes
}
