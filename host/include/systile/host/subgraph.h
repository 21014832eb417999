#pragma once

#include <systile/host/node.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace systile::host {

/// The nodes of one host segment, in running order, with the constants that they read.
struct Subgraph {
  std::vector<Node> nodes;
  std::map<std::string, Tensor> constants;
};

std::string serialize(const Subgraph& subgraph);
/// Throws Error if the bytes are damaged.
Subgraph parse_subgraph(std::string_view bytes);

/// Runs the nodes, reading their inputs from `values` and adding their outputs to it.
void run(const Subgraph& subgraph, std::map<std::string, Tensor>& values);

}  // namespace systile::host
