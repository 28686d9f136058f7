// The largest of each 3 x 3 window, with stride 2, of a batch of images with 32 channels.
func.func @main(%x: tensor<2x57x57x32xf32>) -> tensor<2x28x28x32xf32> {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %pooled = "stablehlo.reduce_window"(%x, %lowest)
      <{window_dimensions = array<i64: 1, 3, 3, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %larger = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %larger : tensor<f32>
  }) : (tensor<2x57x57x32xf32>, tensor<f32>) -> tensor<2x28x28x32xf32>
  return %pooled : tensor<2x28x28x32xf32>
}
