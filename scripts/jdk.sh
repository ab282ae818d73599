# Sourced by the other scripts: points JAVA_HOME at a JDK 25 or newer, or exits saying how to get one.

is_jdk_25() {
  [ -x "$1/bin/javac" ] && [ -f "$1/release" ] || return 1
  local major
  major=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$1/release")
  [ "${major:-0}" -ge 25 ]
}

find_jdk_25() {
  local javac home
  javac=$(readlink -f "$(command -v javac)" 2>/dev/null) || true
  for home in "${JAVA_HOME:-}" "${javac%/bin/javac}" /usr/lib/jvm/* /usr/java/* /opt/java/* \
    "${HOME:-}"/.sdkman/candidates/java/* "${HOME:-}"/.jdks/* \
    {,"${HOME:-}"}/Library/Java/JavaVirtualMachines/*/Contents/Home \
    /opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home; do
    if is_jdk_25 "$home"; then
      echo "$home"
      return
    fi
  done
  echo "mezzo: no JDK 25 found. Install one (https://adoptium.net, or 'sdk install java 25-tem') and set JAVA_HOME to it." >&2
  return 1
}

JAVA_HOME=$(find_jdk_25) || exit 1
export JAVA_HOME
