python_path := "PYTHONPATH=" + quote(justfile_directory() / "bindings/python")

# Make the dev build importable, with PYTHONPATH=bindings/python.
link-python: build
    ln -sf {{ quote(target / "debug/liboutfold_python" + if os() == "macos" { ".dylib" } else { ".so" }) }} bindings/python/outfold/_native.abi3.so

# Check the native module's stub against the module. `lint` covers the rest of the package.
lint-python: link-python
    cd bindings/python && python -m mypy.stubtest outfold._native --mypy-config-file checks/stubtest.ini --allowlist checks/stubtest.txt --ignore-unused-allowlist

# Run the Python package's tests, and the examples of its manual.
test-python *arguments: link-python
    {{ python_path }} pytest bindings/python/tests {{ arguments }}

# Run the conformance script on the Python package.
conformance-python: link-python
    {{ python_path }} python bindings/python/checks/conformance.py bindings/conformance {{ quote(exchange) }}

# Load, predict and close many times from Python, and check that memory stays flat.
soak-python cycles="100000": link-python
    {{ python_path }} python bindings/python/checks/soak.py {{ cycles }}

# Put the wheel in dist/.
package-python profile="release":
    rm -f dist/outfold-*.whl
    maturin build --manifest-path bindings/python/Cargo.toml --profile {{ quote(profile) }} --out dist

# Install the wheel outside the checkout, and do the main job with it.
test-package-python: build
    python bindings/python/checks/install.py dist/outfold-*.whl {{ quote(target / "debug/outfold") }} dist/proof

# The same, with the package that pip builds from a git URL.
test-git-python profile="release" url=("file://" + justfile_directory()): build
    MATURIN_PEP517_ARGS={{ quote("--profile " + profile) }} python bindings/python/checks/install.py {{ quote("git+" + url + "#subdirectory=bindings/python") }} {{ quote(target / "debug/outfold") }} dist/proof
