# Adds every C++ file under `folder` to the library.
function(tanglewood_add_sources folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  target_sources(tanglewood PRIVATE ${sources})
endfunction()

# Stores the text of every *.kernel.h in the library, for the compilers that run on first use.
function(tanglewood_embed_kernel_text)
  set(root ${PROJECT_SOURCE_DIR}/src)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  set(output ${PROJECT_BINARY_DIR}/embedded_text.cpp)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/*.kernel.h)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DFILES=${files}" -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    COMMENT "Embedding kernel text"
    VERBATIM)
  target_sources(tanglewood PRIVATE ${output})
endfunction()
