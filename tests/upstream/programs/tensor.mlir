func.func private @printMemrefF32(tensor<*xf32>)

func.func @show(%t: tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %t, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %t, %c1 : tensor<?x?xf32>
  scf.for %i = %c0 to %rows step %c1 {
    scf.for %j = %c0 to %columns step %c1 {
      %x = tensor.extract %t[%i, %j] : tensor<?x?xf32>
      vector.print %x : f32 punctuation <comma>
    }
    vector.print punctuation <newline>
  }
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %seven = arith.constant 7.0 : f32
  %ramp = tensor.generate %c2 {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> (i * 3 + j)>(%i, %j)
    %n = arith.index_cast %k : index to i32
    %x = arith.sitofp %n : i32 to f32
    tensor.yield %x : f32
  } : tensor<?x3xf32>
  %framed = tensor.pad %ramp low[1, %c1] high[%c2, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : tensor<?x3xf32> to tensor<?x?xf32>
  call @show(%framed) : (tensor<?x?xf32>) -> ()
  %small = arith.constant dense<[[1.0, -2.0]]> : tensor<1x2xf32>
  %numbered = tensor.pad %small nofold low[0, 1] high[1, 0] {
  ^bb0(%i: index, %j: index):
    %n = arith.index_cast %j : index to i32
    %x = arith.sitofp %n : i32 to f32
    tensor.yield %x : f32
  } : tensor<1x2xf32> to tensor<2x3xf32>
  %sevens = tensor.splat %seven : tensor<2x3xf32>
  %size = math.absf %numbered : tensor<2x3xf32>
  %sum = arith.addf %size, %sevens fastmath<fast> : tensor<2x3xf32>
  %less = arith.cmpf olt, %numbered, %size : tensor<2x3xf32>
  %chosen = arith.select %less, %numbered, %sum : tensor<2x3xi1>, tensor<2x3xf32>
  %joined = tensor.concat dim(0) %ramp, %chosen : (tensor<?x3xf32>, tensor<2x3xf32>) -> tensor<?x3xf32>
  %shape = arith.constant dense<[2, 6]> : tensor<2xi32>
  %wide = tensor.reshape %joined(%shape) : (tensor<?x3xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  call @show(%wide) : (tensor<?x?xf32>) -> ()
  %back = tensor.extract_slice %wide[1, 5] [2, %c2] [-1, -2] : tensor<?x?xf32> to tensor<2x?xf32>
  %copy = bufferization.alloc_tensor() copy(%back) : tensor<2x?xf32>
  %any = tensor.cast %copy : tensor<2x?xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  %rank = tensor.rank %any : tensor<*xf32>
  vector.print %rank : index
  return
}
