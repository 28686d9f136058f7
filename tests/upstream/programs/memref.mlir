func.func private @printMemrefF32(memref<*xf32>)
memref.global "private" @table : memref<3x4xf32> = dense<[[0., 1., 2., 3.], [4., 5., 6., 7.], [8., 9., 10., 11.]]>
memref.global "private" @calls : memref<i32> = dense<0>
memref.global "private" @room : memref<32xi8> = uninitialized
memref.global "private" constant @shape : memref<2xindex> = dense<[2, 6]>

func.func @count() -> i32 attributes {no_inline} {
  %calls = memref.get_global @calls : memref<i32>
  %one = arith.constant 1 : i32
  %before = memref.atomic_rmw addi %one, %calls[] : (i32, memref<i32>) -> i32
  return %before : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %first = call @count() : () -> i32
  %second = call @count() : () -> i32
  vector.print %second : i32

  %plain = memref.get_global @table : memref<3x4xf32>
  %table = memref.assume_alignment %plain, 4 : memref<3x4xf32>
  memref.prefetch %table[%c1, %c0], read, locality<3>, data : memref<3x4xf32>
  %turned = memref.transpose %table (i, j) -> (j, i) : memref<3x4xf32> to memref<4x3xf32, strided<[1, 4]>>
  %0 = memref.cast %turned : memref<4x3xf32, strided<[1, 4]>> to memref<*xf32>
  call @printMemrefF32(%0) : (memref<*xf32>) -> ()
  %back = memref.subview %table[2, 3] [2, 2] [-2, -2] : memref<3x4xf32> to memref<2x2xf32, strided<[-8, -2], offset: 11>>
  %1 = memref.cast %back : memref<2x2xf32, strided<[-8, -2], offset: 11>> to memref<*xf32>
  call @printMemrefF32(%1) : (memref<*xf32>) -> ()
  %odd = memref.subview %table[1, 1] [2, 2] [1, 2] : memref<3x4xf32> to memref<2x2xf32, strided<[4, 2], offset: 5>>
  %merged = memref.collapse_shape %odd [[0, 1]] : memref<2x2xf32, strided<[4, 2], offset: 5>> into memref<4xf32, strided<[2], offset: 5>>
  %half = arith.constant 0.5 : f32
  memref.store %half, %merged[%c2] : memref<4xf32, strided<[2], offset: 5>>
  %2 = memref.cast %merged : memref<4xf32, strided<[2], offset: 5>> to memref<*xf32>
  call @printMemrefF32(%2) : (memref<*xf32>) -> ()

  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %odd : memref<2x2xf32, strided<[4, 2], offset: 5>> -> memref<f32>, index, index, index, index, index
  %windows = memref.reinterpret_cast %base to offset: [%offset], sizes: [%sizes#0, 3], strides: [%strides#1, 1] : memref<f32> to memref<?x3xf32, strided<[?, 1], offset: ?>>
  %3 = memref.cast %windows : memref<?x3xf32, strided<[?, 1], offset: ?>> to memref<*xf32>
  call @printMemrefF32(%3) : (memref<*xf32>) -> ()
  %shape = memref.get_global @shape : memref<2xindex>
  %wide = memref.reshape %table(%shape) : (memref<3x4xf32>, memref<2xindex>) -> memref<?x?xf32>
  %4 = memref.cast %wide : memref<?x?xf32> to memref<*xf32>
  call @printMemrefF32(%4) : (memref<*xf32>) -> ()

  %room = memref.get_global @room : memref<32xi8>
  %floats = memref.view %room[%c8][%c2] : memref<32xi8> to memref<?x2xf32>
  linalg.fill ins(%half : f32) outs(%floats : memref<?x2xf32>)
  %bytes = vector.load %room[%c8] : memref<32xi8>, vector<4xi8>
  vector.print %bytes : vector<4xi8>
  %small = memref.alloc() : memref<2xf32>
  linalg.fill ins(%half : f32) outs(%small : memref<2xf32>)
  %grown = memref.realloc %small(%c8) : memref<2xf32> to memref<?xf32>
  %copy = bufferization.clone %grown : memref<?xf32> to memref<?xf32>
  %kept = memref.alloca_scope -> f32 {
    %x = memref.load %copy[%c1] : memref<?xf32>
    memref.alloca_scope.return %x : f32
  }
  vector.print %kept : f32
  %rows = vector.type_cast %table : memref<3x4xf32> to memref<vector<3x4xf32>>
  %all = memref.load %rows[] : memref<vector<3x4xf32>>
  vector.print %all : vector<3x4xf32>
  return
}
