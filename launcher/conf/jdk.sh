# shellcheck shell=sh
# What the scripts that start a JVM share.

# Points JAVA_HOME at a Java 25 or newer that has the given tool, or exits saying how to get one.
use_java_25() {
  on_path=$(readlink -f "$(command -v "$1")" 2>/dev/null) || true
  for candidate in "${JAVA_HOME:-}" "${on_path%/bin/*}" /usr/lib/jvm/* /usr/java/* /opt/java/* \
    "${HOME:-}"/.sdkman/candidates/java/* "${HOME:-}"/.jdks/* \
    /Library/Java/JavaVirtualMachines/*/Contents/Home "${HOME:-}"/Library/Java/JavaVirtualMachines/*/Contents/Home \
    /opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home; do
    if [ -x "$candidate/bin/$1" ] && grep -Eqs '^JAVA_VERSION="(2[5-9]|[3-9][0-9])' "$candidate/release"; then
      export JAVA_HOME="$candidate"
      return
    fi
  done
  echo "mezzo: no JDK 25 found. Install one (https://adoptium.net, or 'sdk install java 25-tem') and set JAVA_HOME to it." >&2
  exit 1
}

# Spells a path, or a list of them, as the JVM needs it. Only Git Bash and Cygwin have another spelling.
for_java() {
  if command -v cygpath >/dev/null; then cygpath --mixed --path "$1"; else printf '%s\n' "$1"; fi
}
