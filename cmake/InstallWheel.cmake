# A wheel brings the shared libraries that it needs, but for those that every Linux system has.
set_target_properties(systile_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(systile PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
foreach(target systile systile_python)
  # Unlike RUNPATH, RPATH also serves the libraries' own needs.
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()
install(TARGETS systile_python LIBRARY DESTINATION .)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES "$<TARGET_FILE:systile>"
    MODULES "$<TARGET_FILE:systile_python>"
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|z|gcc_s|stdc[+][+])[.]so"
    RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    # A wheel holds no links, so each library goes in under the name that the loader asks for.
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME "${name}" TYPE FILE)
  endforeach()
]])

foreach(package libcli11-dev libeigen3-dev libflatbuffers-dev libfmt-dev libonnx-dev libprotobuf-dev libstb-dev
                nlohmann-json3-dev verilator)
  if(EXISTS "/usr/share/doc/${package}/copyright")
    install(FILES "/usr/share/doc/${package}/copyright" DESTINATION licences RENAME "${package}.txt")
  endif()
endforeach()
