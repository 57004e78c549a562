tanglewood_add_sources(.)
# CMake pads a build's search path with empty entries, each of which means the working directory.
set_target_properties(tanglewood PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

# Plug-ins are built against this one header.
tanglewood_offer_header(plugin.h)
