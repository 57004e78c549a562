# Graphs on `mps` need only the programs, since torch is their host.
target_sources(engine PRIVATE program.cpp)
if(USE_METAL)
  target_sources(engine PRIVATE register.cpp)
  tanglewood_add_sources(host)
endif()
