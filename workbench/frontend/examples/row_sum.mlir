// x.sum(axis=1)
func.func @main(%x: tensor<900x1003xf32>) -> tensor<900xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<900x1003xf32>, tensor<f32>) -> tensor<900xf32>
  return %sum : tensor<900xf32>
}
