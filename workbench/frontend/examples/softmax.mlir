// Turns each row into probabilities. Taking off the row's maximum first keeps exp from overflowing.
func.func @main(%x: tensor<256x1024xf32>) -> tensor<256x1024xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %cst_0) applies stablehlo.maximum across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %largest = stablehlo.reshape %0 : (tensor<256xf32>) -> tensor<256x1xf32>
  %1 = stablehlo.broadcast_in_dim %largest, dims = [0, 1] : (tensor<256x1xf32>) -> tensor<256x1024xf32>
  %2 = stablehlo.subtract %x, %1 : tensor<256x1024xf32>
  %powers = stablehlo.exponential %2 : tensor<256x1024xf32>
  %3 = stablehlo.reduce(%powers init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %total = stablehlo.reshape %3 : (tensor<256xf32>) -> tensor<256x1xf32>
  %4 = stablehlo.broadcast_in_dim %total, dims = [0, 1] : (tensor<256x1xf32>) -> tensor<256x1024xf32>
  %5 = stablehlo.divide %powers, %4 : tensor<256x1024xf32>
  return %5 : tensor<256x1024xf32>
}
