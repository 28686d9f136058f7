memref.global "private" @table : memref<3x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]>
func.func private @printMemrefI32(memref<*xi32>)
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (j, i)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
#dot = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>],
  iterator_types = ["reduction", "reduction"]
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [-4.0, 5.0, 0.5]]> : vector<2x3xf32>
  %b = arith.constant dense<[[1.0, -1.0], [2.0, 8.0]]> : vector<2x2xf32>
  %c = vector.contract #product %a, %b, %a : vector<2x3xf32>, vector<2x2xf32> into vector<2x3xf32>
  vector.print %c : vector<2x3xf32>
  %ten = arith.constant 10.0 : f32
  %d = vector.contract #dot %a, %c, %ten : vector<2x3xf32>, vector<2x3xf32> into f32
  vector.print %d : f32
  %x = vector.extract %b[1] : vector<2xf32> from vector<2x2xf32>
  %y = vector.extract %a[1] : vector<3xf32> from vector<2x3xf32>
  %outer = vector.outerproduct %x, %y, %a {kind = #vector.kind<maximumf>} : vector<2xf32>, vector<3xf32>
  vector.print %outer : vector<2x3xf32>
  %axpy = vector.outerproduct %y, %ten, %y : vector<3xf32>, f32
  %sum = vector.reduction <add>, %axpy fastmath<reassoc> : vector<3xf32> into f32
  %wide = arith.extf %sum : f32 to f64
  vector.print %wide : f64

  %table = memref.get_global @table : memref<3x4xi32>
  %offsets = arith.constant dense<[5, -2, 0, 99]> : vector<4xi32>
  %mask = vector.constant_mask [3] : vector<4xi1>
  %gaps = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %other = arith.constant dense<[-10, -20, -30, -40]> : vector<4xi32>
  %gathered = vector.gather %table[%c1, %c0] [%offsets], %mask, %other : memref<3x4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %gathered : vector<4xi32>
  %expanded = vector.expandload %table[%c1, %c1], %gaps, %other : memref<3x4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %expanded : vector<4xi32>
  vector.scatter %table[%c1, %c1] [%offsets], %mask, %other : memref<3x4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  vector.compressstore %table[%c0, %c0], %gaps, %expanded : memref<3x4xi32>, vector<4xi1>, vector<4xi32>
  %any = memref.cast %table : memref<3x4xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()

  %halves = vector.bitcast %a : vector<2x3xf32> to vector<2x6xi16>
  vector.print %halves : vector<2x6xi16>
  %longs = vector.bitcast %other : vector<4xi32> to vector<2xi64>
  vector.print %longs : vector<2xi64>
  %mixed = vector.interleave %gaps, %mask : vector<4xi1> -> vector<8xi1>
  %byte = vector.bitcast %mixed : vector<8xi1> to vector<1xi8>
  %again = vector.bitcast %byte : vector<1xi8> to vector<8xi1>
  vector.print %byte : vector<1xi8>
  vector.print %again : vector<8xi1>
  %even, %odd = vector.deinterleave %halves : vector<2x6xi16> -> vector<2x3xi16>
  vector.print %odd : vector<2x3xi16>
  %lanes:4 = vector.to_elements %expanded : vector<4xi32>
  %narrow = arith.trunci %lanes#3 overflow<nsw> : i32 to i8
  vector.print %narrow : i8
  %point = vector.create_mask %c1 : vector<i1>
  vector.print %point : vector<i1>
  %angles = math.atan %y : vector<3xf32>
  %areas = math.erf %angles : vector<3xf32>
  %whole = math.trunc %angles : vector<3xf32>
  %hundred = arith.constant dense<100.0> : vector<3xf32>
  %percent = vector.fma %areas, %hundred, %whole : vector<3xf32>
  %rounded = math.round %percent : vector<3xf32>
  vector.print %rounded : vector<3xf32>
  %special = arith.constant dense<[0x7FC00000, 0xFF800000, -2.0, 0.5]> : vector<4xf32>
  %nan = math.isnan %special : vector<4xf32>
  %finite = math.isfinite %special : vector<4xf32>
  vector.print %nan : vector<4xi1>
  vector.print %finite : vector<4xi1>
  %zeros = math.cttz %offsets : vector<4xi32>
  %quotients = arith.ceildivui %offsets, %expanded : vector<4xi32>
  vector.print %zeros : vector<4xi32>
  vector.print %quotients : vector<4xi32>
  %power = math.fpowi %ten, %lanes#0 : f32, i32
  vector.print %power : f32
  return
}
