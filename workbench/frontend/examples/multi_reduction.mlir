// acc + v.sum(axis=(0, 2)), in registers.
func.func @main(%v: vector<2x3x4xf32>, %acc: vector<3xf32>) -> vector<3xf32> {
  %sum = vector.multi_reduction <add>, %v, %acc [0, 2] : vector<2x3x4xf32> to vector<3xf32>
  return %sum : vector<3xf32>
}
