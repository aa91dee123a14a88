python_path := "PYTHONPATH=" + quote(justfile_directory() / "bindings/python")

# Make the dev build importable, with PYTHONPATH=bindings/python.
link-python: build
    ln -sf {{ quote(target / "debug/liboutfold_python.so") }} bindings/python/outfold/_native.abi3.so

# Run the Python package's tests.
test-python *arguments: link-python
    {{ python_path }} pytest bindings/python/tests {{ arguments }}
