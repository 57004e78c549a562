# Graphs on `mps` need only the programs, since torch is their host.
target_sources(tanglewood PRIVATE program.cpp)
if(USE_METAL)
  target_sources(tanglewood PRIVATE register.cpp)
  tanglewood_add_sources(host)
endif()
