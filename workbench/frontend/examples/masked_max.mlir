// The largest of the first n elements of each row, for vectors of any width.
func.func @main(%v: vector<2x[4]xf32>, %acc: vector<2xf32>, %n: index) -> vector<2xf32> {
  %rows = arith.constant 2 : index
  %mask = vector.create_mask %rows, %n : vector<2x[4]xi1>
  %max = vector.mask %mask {
    vector.multi_reduction <maximumf>, %v, %acc [1] : vector<2x[4]xf32> to vector<2xf32>
  } : vector<2x[4]xi1> -> vector<2xf32>
  return %max : vector<2xf32>
}
