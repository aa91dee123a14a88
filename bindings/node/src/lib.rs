//! The native add-on of the npm package.
