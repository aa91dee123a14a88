# Java reads file names by the locale, and its quick compiler is enough for builds and tests.
java := "LC_ALL=C.UTF-8 java -XX:TieredStopAtLevel=1"
maven := "LC_ALL=C.UTF-8 MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn --batch-mode -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
# The dev library is large, so its jar is not compressed.
maven_dev := maven + " -f bindings/jvm/pom.xml -Doutfold.compress=false -Doutfold.native=" + quote(target / "debug")
jvm_version := `sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml`
jvm_jar := "bindings/jvm/outfold/target/outfold-" + jvm_version + ".jar"
jvm_tests := jvm_jar + ":bindings/jvm/outfold/target/test-classes"

# Run Checkstyle on the Java sources and tests. javac's own warnings fail every build.
lint-jvm:
    {{ maven_dev }} checkstyle:check

# Run the jar's tests under -Xcheck:jni, and a short soak.
test-jvm: build
    {{ maven_dev }} -pl outfold test
    grep -q hotspot_log bindings/jvm/outfold/target/jvm.log
    @# Arrow's own native library draws the warning that is left out. The conformance run, without Arrow, allows none.
    ! grep -i warning bindings/jvm/outfold/target/jvm.log | grep -v 'FindClass received a bad class descriptor'
    @{{ quote(just_executable()) }} --no-deps soak-jvm 200

# Run the conformance script on the jar. Any warning of -Xcheck:jni fails it.
conformance-jvm: build jvm-dev
    #!/usr/bin/env bash
    set -euo pipefail
    log=bindings/jvm/outfold/target/conformance.log
    {{ java }} -Xcheck:jni -cp {{ jvm_tests }} org.outfold.conformance.Main bindings/conformance {{ quote(exchange) }} 2>&1 | tee $log
    ! grep -qv '^ok  ' $log

# Create, use and close models that often, and share one among 8 threads. The heap is fixed, so growth is native.
soak-jvm cycles="100000": build jvm-dev
    {{ java }} -Xms64m -Xmx64m -XX:+AlwaysPreTouch -cp {{ jvm_tests }} org.outfold.Soak {{ cycles }}

# Compile the benchmarks' driver into that folder of Cargo's.
[private]
jvm-bench-driver folder="release":
    javac -Xlint:all -Werror -encoding UTF-8 -d {{ quote(target / folder / "jvm-bench") }} bindings/jvm/outfold/src/main/java/org/outfold/*.java bindings/jvm/bench/Driver.java

[private]
jvm-dev:
    {{ maven_dev }} -pl outfold test-compile

# Build the jar, and those for Spark 4 and 3.5, into dist/, with the poms that install them.
package-jvm profile="release":
    cargo build --locked --profile {{ profile }} -p outfold-jvm
    for spark in "" -Pspark3; do {{ maven }} -f bindings/jvm/pom.xml $spark -Dmaven.test.skip package \
        -Doutfold.native={{ quote(target / if profile == "dev" { "debug" } else { profile }) }} -Doutfold.compress={{ if profile == "dev" { "false" } else { "true" } }} || exit; done
    mkdir -p dist
    cp {{ jvm_jar }} bindings/jvm/spark/target/spark[34]/outfold-spark-{{ jvm_version }}*.jar dist/
    cp bindings/jvm/spark/pom.xml dist/outfold-spark-{{ jvm_version }}.pom
    cp bindings/jvm/outfold/pom.xml dist/outfold-{{ jvm_version }}.pom
    cp bindings/jvm/pom.xml dist/outfold-parent-{{ jvm_version }}.pom

# Install the jar of dist/ for a Maven project outside the checkout, run the main job, and predict as the command does.
test-package-jvm:
    #!/usr/bin/env bash
    set -euo pipefail
    root=$PWD outside=$(mktemp -d) cli={{ quote(target / "debug/outfold") }}
    trap 'rm -rf "$outside"' EXIT
    [ -x "$cli" ] || cli={{ quote(target / "release/outfold") }}
    dist=$root/dist data=$root/examples/tecator
    mkdir -p dist/proof
    cp -r bindings/jvm/example/{pom.xml,src} "$outside"
    cd "$outside"
    install() { {{ maven }} org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file -Dfile="$dist/$1.$2" -DpomFile="$dist/$1.pom"; }
    install outfold-parent-{{ jvm_version }} pom
    install outfold-{{ jvm_version }} jar
    {{ maven }} -Doutfold.version={{ jvm_version }} compile
    example() { {{ java }} -cp 'target/classes:target/lib/*' example.Fat "$@"; }
    example fit "$data/tecator.csv" "$data/pipeline.yaml" "$dist/proof/jvm.outfold"
    for model in "$dist"/proof/*.outfold; do
        example predict "$data/tecator.csv" "$model" > java.csv
        "$cli" predict "$model" "$data/tecator.csv" > command.csv
        cmp java.csv command.csv
        echo "$(basename "$model") predicts as the command does"
    done
