# Gives the targets outfold::c and outfold::cpp.
include("${CMAKE_CURRENT_LIST_DIR}/outfold-targets.cmake")
