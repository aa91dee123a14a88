# Run the Spark module's tests, in one process and on local clusters of two executors.
test-spark tests="*Test": build
    @{{ quote(just_executable()) }} spark-tests "" {{ quote(tests) }}

# Run the same tests on Spark 3.5 with Scala 2.12, which it installs in the target folder.
test-spark3 tests="*Test": build
    [ -d {{ quote(target / "spark3") }} ] || python -m pip install --quiet --no-deps --target {{ quote(target / "spark3") }} pyspark==3.5.10
    PYTHONPATH={{ quote(target / "spark3") }} {{ quote(just_executable()) }} spark-tests -Pspark3 {{ quote(tests) }}

# The clusters copy the jars into their home for each executor, so they get a home that is removed afterwards.
[private]
spark-tests profile tests:
    #!/usr/bin/env bash
    set -euo pipefail
    SPARK_HOME=$(mktemp -d)
    export SPARK_HOME
    trap 'rm -rf "$SPARK_HOME"' EXIT
    ln -s "$(python -c 'import importlib.util as u; print(u.find_spec("pyspark").submodule_search_locations[0])')"/{bin,jars,python} "$SPARK_HOME"
    {{ maven_dev }} {{ profile }} -pl spark -am test -Dsurefire.failIfNoSpecifiedTests=false -Dtest={{ quote("org/outfold/spark/" + tests) }}
