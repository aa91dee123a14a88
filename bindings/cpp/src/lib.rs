//! The bridge under the C++ library.
