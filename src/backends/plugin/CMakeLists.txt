tanglewood_add_sources(.)
# CMake pads a build's search path with empty entries, each of which means the working directory.
set_target_properties(tanglewood PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

# Plug-ins are built against this one header, which `tanglewood.get_include()` finds.
set(header ${PROJECT_SOURCE_DIR}/include/tanglewood/plugin.h)
if(TANGLEWOOD_PYTHON)
  install(FILES ${header} DESTINATION tanglewood/include/tanglewood)
endif()
if(TANGLEWOOD_IN_PLACE)
  configure_file(${header} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/include/tanglewood/plugin.h COPYONLY)
endif()
