# A wheel brings the shared libraries that it needs, but for those that every Linux system has. A copy of libcrypto,
# which libzip links, would also be given to Python's own ssl module.
set_target_properties(systile_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(systile PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
set(programs systile systile_python)
if(TARGET systile_provider)
  set_target_properties(systile_provider PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  list(APPEND programs systile_provider)
endif()
foreach(target IN LISTS programs)
  # Unlike RUNPATH, RPATH also serves the libraries' own needs.
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()
install(TARGETS systile_python LIBRARY DESTINATION .)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES "$<TARGET_FILE:systile>"
    MODULES "$<TARGET_FILE:systile_python>"
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|z|crypto|gcc_s|stdc[+][+])[.]so"
    RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    # A wheel holds no links, so each library goes in under the name that the loader asks for.
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME "${name}" TYPE FILE)
    # Debian's package of the library has its licence.
    execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" package "${owner}")
    if(EXISTS "/usr/share/doc/${package}/copyright")
      file(REAL_PATH "/usr/share/doc/${package}/copyright" file)
      file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/licences" RENAME "${package}.txt" TYPE FILE)
    endif()
  endforeach()
]])

# The licences of what is compiled in.
foreach(package libcli11-dev libeigen3-dev libflatbuffers-dev libonnx-dev libprotozero-dev libxxhash-dev
                nlohmann-json3-dev verilator)
  if(EXISTS "/usr/share/doc/${package}/copyright")
    install(FILES "/usr/share/doc/${package}/copyright" DESTINATION licences RENAME "${package}.txt")
  endif()
endforeach()
