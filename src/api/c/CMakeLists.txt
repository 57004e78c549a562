# LightGBM's C ABI. Users copy this one file over LightGBM's, so it needs no other of ours: it links
# the objects that boosting needs, as they were compiled for the engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(unneeded "engine\\.dir/[./]*src/(graph/|conformance/|api/cpp/graph)")
add_library(lightgbm SHARED ${sources} "$<FILTER:$<TARGET_OBJECTS:engine>,EXCLUDE,${unneeded}>")
set_target_properties(lightgbm PROPERTIES OUTPUT_NAME _lightgbm BUILD_WITH_INSTALL_RPATH ON
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(lightgbm
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lightgbm PRIVATE $<TARGET_PROPERTY:engine,INTERFACE_COMPILE_OPTIONS>)
target_link_libraries(lightgbm PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
tanglewood_export_only(lightgbm LGBM_*)
if(LINUX)
  # Hosts close it, while its threads still wait for work.
  target_link_options(lightgbm PRIVATE LINKER:-z,nodelete)
endif()

install(TARGETS lightgbm EXPORT tanglewood
  LIBRARY ${for_cpp} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TANGLEWOOD_PYTHON)
  install(TARGETS lightgbm LIBRARY DESTINATION tanglewood)
endif()
tanglewood_offer_header(lightgbm.h)
