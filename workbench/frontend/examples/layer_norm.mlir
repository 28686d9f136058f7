// Gives each row mean 0 and variance 1, and then scales and shifts each column.
func.func @main(%x: tensor<256x1024xf32>, %gain: tensor<1024xf32>, %bias: tensor<1024xf32>) -> tensor<256x1024xf32> {
  %cst = stablehlo.constant dense<1.000000e-05> : tensor<256x1xf32>
  %cst_0 = stablehlo.constant dense<1.024000e+03> : tensor<256x1xf32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %1 = stablehlo.reshape %0 : (tensor<256xf32>) -> tensor<256x1xf32>
  %mean = stablehlo.divide %1, %cst_0 : tensor<256x1xf32>
  %2 = stablehlo.broadcast_in_dim %mean, dims = [0, 1] : (tensor<256x1xf32>) -> tensor<256x1024xf32>
  %centred = stablehlo.subtract %x, %2 : tensor<256x1024xf32>
  %3 = stablehlo.multiply %centred, %centred : tensor<256x1024xf32>
  %4 = stablehlo.reduce(%3 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %5 = stablehlo.reshape %4 : (tensor<256xf32>) -> tensor<256x1xf32>
  %variance = stablehlo.divide %5, %cst_0 : tensor<256x1xf32>
  %6 = stablehlo.add %variance, %cst : tensor<256x1xf32>
  %7 = stablehlo.sqrt %6 : tensor<256x1xf32>
  %8 = stablehlo.broadcast_in_dim %7, dims = [0, 1] : (tensor<256x1xf32>) -> tensor<256x1024xf32>
  %normalized = stablehlo.divide %centred, %8 : tensor<256x1024xf32>
  %9 = stablehlo.broadcast_in_dim %gain, dims = [1] : (tensor<1024xf32>) -> tensor<256x1024xf32>
  %10 = stablehlo.multiply %normalized, %9 : tensor<256x1024xf32>
  %11 = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<1024xf32>) -> tensor<256x1024xf32>
  %12 = stablehlo.add %10, %11 : tensor<256x1024xf32>
  return %12 : tensor<256x1024xf32>
}
