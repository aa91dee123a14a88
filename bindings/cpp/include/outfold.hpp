// outfold for C++17: choose and ship predictive models without leakage. The manual is docs/cpp.md.
#pragma once

#include "outfold/base.hpp"
#include "outfold/data.hpp"
#include "outfold/hosts.hpp"
#include "outfold/search.hpp"
#include "outfold/tables.hpp"
