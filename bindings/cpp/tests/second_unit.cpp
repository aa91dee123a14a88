// Includes both headers again, so that the tests link only if neither defines anything twice.

#include <outfold.h>
#include <outfold.hpp>

std::size_t rows_in_second_unit(const outfold::Table &table) { return table.to_frame().rows(); }
