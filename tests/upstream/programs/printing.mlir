func.func private @printMemrefF64(memref<*xf64>)
func.func private @printMemrefI64(memref<*xi64>)
func.func private @printMemrefInd(memref<*xindex>)
func.func private @printMemrefF32(tensor<*xf32>)
func.func private @printMemrefC32(memref<*xcomplex<f32>>)
func.func private @printMemref1dF32(memref<?xf32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeF32(memref<*xf32>) attributes {llvm.emit_c_interface}
func.func private @printF64(f64)
func.func private @rtclock() -> f64
memref.global @large : memref<f64> = dense<1.23456789e10>
memref.global @edges : memref<3xf32> = dense<[0x7FC00000, 0xFF800000, -0.0]>
memref.global constant @cube : memref<2x1x3xi64> = dense<[[[1, -2, 3]], [[4, 5, 60000000000]]]>
memref.global @places : memref<2xindex> = dense<[7, 8]>
memref.global @z : memref<1x1xcomplex<f32>> = dense<(1.0, 2.5)>

func.func @show(%any: memref<*xi64>) {
  %rank = memref.rank %any : memref<*xi64>
  %c2 = arith.constant 2 : index
  %last = memref.dim %any, %c2 : memref<*xi64>
  vector.print %rank : index punctuation <comma>
  vector.print %last : index
  call @printMemrefI64(%any) : (memref<*xi64>) -> ()
  return
}

func.func @main() {
  %start = call @rtclock() : () -> f64
  %large = memref.get_global @large : memref<f64>
  %0 = memref.cast %large : memref<f64> to memref<*xf64>
  call @printMemrefF64(%0) : (memref<*xf64>) -> ()
  %edges = memref.get_global @edges : memref<3xf32>
  %1 = memref.cast %edges : memref<3xf32> to memref<?xf32>
  call @printMemref1dF32(%1) : (memref<?xf32>) -> ()
  %2 = memref.cast %edges : memref<3xf32> to memref<*xf32>
  call @printMemrefShapeF32(%2) : (memref<*xf32>) -> ()
  %cube = memref.get_global @cube : memref<2x1x3xi64>
  %3 = memref.cast %cube : memref<2x1x3xi64> to memref<*xi64>
  call @show(%3) : (memref<*xi64>) -> ()
  %places = memref.get_global @places : memref<2xindex>
  %4 = memref.cast %places : memref<2xindex> to memref<*xindex>
  call @printMemrefInd(%4) : (memref<*xindex>) -> ()
  %z = memref.get_global @z : memref<1x1xcomplex<f32>>
  %5 = memref.cast %z : memref<1x1xcomplex<f32>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%5) : (memref<*xcomplex<f32>>) -> ()
  %t = arith.constant dense<[[0.1, 2.0e-7], [1.0e6, 123456.7]]> : tensor<2x2xf32>
  %6 = tensor.cast %t : tensor<2x2xf32> to tensor<*xf32>
  call @printMemrefF32(%6) : (tensor<*xf32>) -> ()

  %minus = arith.constant -1 : index
  vector.print %minus : index
  %point = arith.constant dense<2.0> : vector<f32>
  vector.print %point : vector<f32>
  %bits = arith.constant dense<[[[true, false]], [[false, true]]]> : vector<2x1x2xi1>
  vector.print %bits : vector<2x1x2xi1>
  %half = arith.constant dense<[0.1, -65504.0]> : vector<2xf16>
  vector.print %half : vector<2xf16>
  %byte = arith.constant -3 : i8
  vector.print punctuation <open>
  vector.print %byte : i8 punctuation <close>
  vector.print str "100%s \22sure\22\n"
  %third = arith.constant 0.333333333 : f64
  %all = arith.constant -1 : i64
  call @printF64(%third) : (f64) -> ()
  vector.print %all : i64
  %end = call @rtclock() : () -> f64
  %goes_on = arith.cmpf oge, %end, %start : f64
  vector.print %goes_on : i1
  return
}
