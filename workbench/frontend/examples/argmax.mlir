// x.argmax(axis=0): two inputs, values and their positions, are reduced together.
func.func @main(%x: tensor<200x256xf32>) -> tensor<256xi32> {
  %positions = stablehlo.iota dim = 0 : tensor<200x256xi32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %first = stablehlo.constant dense<0> : tensor<i32>
  %largest, %where = stablehlo.reduce(%x init: %lowest), (%positions init: %first) across dimensions = [0]
      : (tensor<200x256xf32>, tensor<200x256xi32>, tensor<f32>, tensor<i32>) -> (tensor<256xf32>, tensor<256xi32>)
    reducer(%best: tensor<f32>, %next: tensor<f32>) (%best_at: tensor<i32>, %next_at: tensor<i32>) {
      // As in NumPy, the earlier of two equal values wins, and so does the first NaN.
      %holds = stablehlo.compare GE, %best, %next : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %is_nan = stablehlo.compare NE, %best, %best : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %keep = stablehlo.or %holds, %is_nan : tensor<i1>
      %value = stablehlo.select %keep, %best, %next : tensor<i1>, tensor<f32>
      %at = stablehlo.select %keep, %best_at, %next_at : tensor<i1>, tensor<i32>
      stablehlo.return %value, %at : tensor<f32>, tensor<i32>
    }
  return %where : tensor<256xi32>
}
