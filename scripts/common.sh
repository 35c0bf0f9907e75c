# shellcheck shell=bash
# What the scripts here share. Each sets `root` first.

# Installs whichever packages of scripts/packages.txt are missing for a purpose: build, cluster or test.
install_packages() {
  local purpose package missing=() sudo=()
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: assuming that the libraries of scripts/packages.txt are installed." >&2
    return
  fi
  while read -r purpose package; do
    if [[ " $* " == *" $purpose "* &&
      $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done <"${root:?}/scripts/packages.txt"
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: packages are missing; as root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # Stdin may be meant for the program that runs afterwards.
  "${sudo[@]}" apt-get update -qq </dev/null >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" </dev/null >&2
}

# Sets up the build directory $1 with the options that follow, unless it is set up already.
configure() {
  local directory=${root:?}/$1
  shift
  [[ -f $directory/build.ninja ]] || meson setup "$directory" "$root" "$@"
}

# Builds the targets that follow in the directory $1, or all of them.
compile() {
  ninja -C "${root:?}/$1" -j "$(nproc)" "${@:2}"
}
