# shellcheck shell=sh
# What the scripts that start a JVM share.

# Lists the folders that may hold a Java with the given tool, the user's own choices first.
java_homes() {
  on_path=$(readlink -f "$(command -v "$1")" 2>/dev/null) || true
  printf '%s\n' "${JAVA_HOME:-}" "${on_path%/bin/*}" /usr/lib/jvm/* /usr/java/* /opt/java/* \
    "${HOME:-}"/.sdkman/candidates/java/* "${HOME:-}"/.jdks/* \
    /Library/Java/JavaVirtualMachines/*/Contents/Home "${HOME:-}"/Library/Java/JavaVirtualMachines/*/Contents/Home \
    /opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home
}

# Points JAVA_HOME at the first Java that has the given tool and a version that matches the pattern, or fails.
use_java() {
  while IFS= read -r candidate; do
    if [ -x "$candidate/bin/$1" ] && grep -Eqs "^JAVA_VERSION=\"($2)" "$candidate/release"; then
      export JAVA_HOME="$candidate"
      return
    fi
  done <<END
$(java_homes "$1")
END
  return 1
}

# Points JAVA_HOME at a Java 25 or newer that has the given tool, or exits saying how to get one.
use_java_25() {
  use_java "$1" '2[5-9]|[3-9][0-9]' && return
  echo "mezzo: no JDK 25 found. Install one (https://adoptium.net, or 'sdk install java 25-tem') and set JAVA_HOME to it." >&2
  exit 1
}

# Prints the given JVM flags, and those that every JVM takes from the environment.
user_flags() {
  printf '%s\n' "$* ${JAVA_TOOL_OPTIONS:-} ${JDK_JAVA_OPTIONS:-} ${_JAVA_OPTIONS:-}"
}

# Tells whether the CPU has AVX-512 and the flags leave its use open. On early Skylake servers the JVM would then do
# without, at half the speed.
may_use_avx512() {
  grep -qs '^flags.* avx512vl' /proc/cpuinfo && ! user_flags "$@" | grep -Eq "UseAVX|(^|[[:space:]\"'])@|-XX:(VMOptionsFile|Flags)="
}

# In an ASCII locale, or one that is not installed, the JVM garbles every other character of an argument or a path.
use_utf8_for_ascii() {
  case $(locale charmap 2>/dev/null) in
    ANSI_X3.4-1968 | US-ASCII)
      LC_ALL=$(locale -a | grep -Ei 'utf-?8$' | LC_ALL=C sort | head -n 1)
      export LC_ALL
      ;;
  esac
}

# Spells a path, or a list of them, as the JVM needs it. Only Git Bash and Cygwin have another spelling.
for_java() {
  if command -v cygpath >/dev/null; then cygpath --mixed --path "$1"; else printf '%s\n' "$1"; fi
}
