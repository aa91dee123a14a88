# ci/setup installs the Python tools in .venv.
export PATH := justfile_directory() / ".venv/bin:" + env("PATH")

import "bindings/conformance/recipes.just"
import "bindings/python/recipes.just"
import "bindings/node/recipes.just"
import "bindings/cpp/recipes.just"
import "bindings/jvm/recipes.just"
import "bindings/jvm/spark/recipes.just"

target := absolute_path(env("CARGO_TARGET_DIR", "target"))
generator := "cargo run --quiet --locked --manifest-path ci/generate/Cargo.toml --target-dir target/generate --"

# List the recipes.
default:
    @{{ quote(just_executable()) }} --list

# Run every check and test.
test: lint-all test-rust test-avx2 test-end-to-end test-bindings conformance-all

[private]
lint-all: lint lint-python lint-node lint-cpp lint-jvm

[private]
test-bindings: test-python test-node test-cpp test-jvm test-spark

# Check formatting, lints, types and the generated files.
lint:
    cargo fmt --all --check
    cargo fmt --manifest-path ci/generate/Cargo.toml --check
    ruff format --check
    ruff check
    mypy
    {{ generator }} --check
    clang-tidy --quiet examples/c/*.c tests/c/*.c bench/*.c -- -std=c11 -Icapi/include
    cargo clippy --locked --workspace --all-targets -- -D warnings

# Run the Rust tests.
test-rust *arguments:
    cargo test --locked --workspace {{ arguments }}

# Run the operators' tests as an x86-64 processor without AVX-512 would.
test-avx2:
    [ {{ arch() }} != x86_64 ] || python bench/without_avx512.py "$(cargo test --locked --workspace --lib --no-run 2>&1 | grep -o '[^(]*/outfold_ops-[0-9a-f]*')" --quiet

[private]
build:
    cargo build --locked --workspace --lib --bins --examples

# Run the tests that drive the built command and library.
test-end-to-end *arguments: build
    pytest {{ arguments }}

# Run the conformance script on one binding: rust, python, node, cpp or jvm.
conformance name:
    @{{ quote(just_executable()) }} conformance-{{ name }}

# Put the command, the C and C++ archive, the wheel, the npm tarball and the jars in dist/.
package profile="release": (package-cli profile) (package-cpp profile) (package-python profile) (package-node profile) (package-jvm profile)

# Install each of those outside the checkout and train in it. The second pass predicts from the models of all the others.
test-packages:
    rm -rf dist/proof
    for pass in 1 2; do {{ quote(just_executable()) }} test-package-cli test-package-cpp test-package-python test-package-node test-package-jvm || exit; done

# Load, predict and close many times in each binding, and share one model among 8 threads.
soak cycles="100000": (soak-python cycles) (soak-node cycles) (soak-cpp cycles) (soak-jvm cycles)

# Format the Rust and Python sources.
format:
    cargo fmt --all
    cargo fmt --manifest-path ci/generate/Cargo.toml
    ruff format

# Rewrite the C header and the raw Rust declarations from capi/src.
generate:
    {{ generator }}

# Rewrite docs/operators.md from the registry of operators.
operator-docs:
    OUTFOLD_WRITE_DOCS=1 cargo test --locked --workspace --lib the_manual

# Rewrite docs/schemas from the contracts.
schemas: build
    OUTFOLD_WRITE_DOCS=1 pytest tests/test_schemas.py -k committed_schemas

# Remake docs/report.png from the Tecator example.
report-picture: build
    {{ quote(target / "debug/outfold") }} run examples/tecator/tecator.csv --target fat --out {{ quote(target / "report-picture") }} --force
    python docs/picture.py {{ quote(target / "report-picture/report.html") }} docs/report.png

# Recompute the values from scikit-learn, SciPy and chemotools that the operators must match.
operator-references:
    python core/ops/references/generate.py

# Time outfold beside its peers. Name rows to run only those, or pass --help.
[positional-arguments]
bench *arguments: compile-node
    cargo build --locked --release --workspace --lib --bins --examples
    @{{ quote(just_executable()) }} bench-driver-cpp
    @{{ quote(just_executable()) }} jvm-bench-driver
    python -m bench "$@"
