// x.sum(axis=0)
func.func @main(%x: tensor<900x1003xf32>) -> tensor<1003xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<900x1003xf32>, tensor<f32>) -> tensor<1003xf32>
  return %sum : tensor<1003xf32>
}
