#include <string>
#include <vector>

namespace conformance {

// The host's copy of the groups' shapes. The device's is the buffer "shapes".
template <typename Shape>
std::vector<Shape> requested_shapes() {
  static_assert(sizeof(Shape) == 3 * sizeof(int), "the buffer holds three integers for each group");
  std::vector<Shape> shapes;
  for (int group = 0; group < harness->integer("groups"); ++group) {
    auto extent = [&](std::string axis) { return int(harness->integer((axis + std::to_string(group)).c_str())); };
    shapes.push_back(Shape{extent("m"), extent("n"), extent("k")});
  }
  return shapes;
}

}  // namespace conformance
