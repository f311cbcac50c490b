# Bundles the web page and embeds it. package.json holds only the tools that check it.

find_program(ESBUILD esbuild REQUIRED)
find_path(BERTH_NODE_PATH react-dom/client.js PATHS /usr/share/nodejs /usr/lib/node_modules REQUIRED
          DOC "The folder that holds react, react-dom and scheduler, version 18 or later")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/app.js ${CMAKE_CURRENT_BINARY_DIR}/app.css)
add_custom_command(
  OUTPUT ${bundle}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${BERTH_NODE_PATH}
          ${ESBUILD} app=src/main.tsx --bundle --minify --jsx=automatic --target=es2022
          --log-level=warning --outdir=${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ${sources} tsconfig.json
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  VERBATIM)

berth_embed(berth_web index.html icon.svg ${bundle})
