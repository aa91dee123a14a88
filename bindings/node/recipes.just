node-tarball := "outfold-" + `sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml` + ".tgz"

# The package in bindings/node/dist, around the workspace's dev build of the add-on.
[private]
build-node: build
    node bindings/node/scripts/build.mjs {{ quote(target / "debug/liboutfold_node" + if os() == "macos" { ".dylib" } else { ".so" }) }}

# The TypeScript alone. The benchmarks name their own add-on.
[private]
compile-node:
    cd bindings/node && npx tsc

# Check the npm package's formatting, types and lints.
lint-node: build-node
    cd bindings/node && npm run --silent lint

# Run the npm package's tests, its examples and those of its manual.
test-node: build-node
    cd bindings/node && npm test

# Run the conformance script on the npm package.
conformance-node: build-node
    node bindings/node/test/conformance.mjs bindings/conformance {{ quote(exchange) }}

# Load, predict and close many times from Node, and check that memory stays flat.
soak-node cycles="100000": build-node
    node --expose-gc bindings/node/test/soak.mjs {{ cycles }}

# Put the npm tarball in dist/.
package-node profile="release":
    cd bindings/node && OUTFOLD_PROFILE={{ quote(profile) }} npm run build && npm run package

# Install the npm tarball outside the checkout, and do the main job with it.
test-package-node: build
    node bindings/node/test/package.mjs dist/{{ node-tarball }} {{ quote(target / "debug/outfold") }} dist/proof

# The same with a tarball that is built from a git URL, by the steps in docs/node.md.
test-git-node profile="release" url=("file://" + justfile_directory()): build
    #!/usr/bin/env bash
    set -euo pipefail
    clone=$(mktemp -d)
    trap 'rm -rf "$clone"' EXIT
    git clone --quiet {{ quote(url) }} "$clone"
    (cd "$clone/bindings/node" && npm ci && OUTFOLD_PROFILE={{ quote(profile) }} npm run build && npm run package)
    node bindings/node/test/package.mjs "$clone/dist/{{ node-tarball }}" {{ quote(target / "debug/outfold") }} dist/proof
