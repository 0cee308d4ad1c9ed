# shellcheck shell=bash disable=SC2154
# Sourced by the targets jar and android.

# Debian's JDK, unless there is another.
need_jdk() { command -v javac >/dev/null || need_packages default-jdk-headless; }

# compile_java FOLDER ARGUMENT...
compile_java() { javac --release 8 -encoding UTF-8 -Xlint:-options -d "$@"; }

# write_pom ARTIFACT PACKAGING FOLDER
write_pom() {
  sed "s/@artifact@/$1/; s/@packaging@/$2/; s/@version@/$version/" java/pom.xml.in \
    >"$3/$1-$version.pom"
}

# write_test_models FOLDER: for the programs in tests/java and tests/c_api.
write_test_models() {
  need_packages python3-venv
  need_python requirements-dev.txt
  mkdir -p "$1"
  PYTHONPATH=tests/python "$venv/bin/python" tests/python/bindings/binding_models.py "$1"
  PYTHONPATH=tests/python "$venv/bin/python" tests/python/bindings/picture_models.py "$1"
}
