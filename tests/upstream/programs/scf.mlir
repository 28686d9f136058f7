func.func private @printMemrefI32(tensor<*xi32>)

func.func @name(%n: index) -> i32 {
  %r = scf.index_switch %n -> i32
  case 1 {
    %x = arith.constant 10 : i32
    scf.yield %x : i32
  }
  case 5 {
    %x = arith.constant 50 : i32
    scf.yield %x : i32
  }
  default {
    %x = arith.constant -1 : i32
    scf.yield %x : i32
  }
  return %r : i32
}

func.func @main() {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %c2 = index.add %c1, %c1
  %c7 = index.constant 7
  %one = arith.constant 1 : i32
  %sum, %product = scf.parallel (%i, %j) = (%c1, %c0) to (%c7, %c2) step (%c2, %c1) init (%one, %one) -> (i32, i32) {
    %k = index.maxs %i, %j
    %x = func.call @name(%k) : (index) -> i32
    %y = index.casts %i : index to i32
    scf.reduce(%x, %y : i32, i32) {
    ^bb0(%a: i32, %b: i32):
      %c = arith.addi %a, %b overflow<nsw> : i32
      scf.reduce.return %c : i32
    }, {
    ^bb0(%a: i32, %b: i32):
      %c = arith.muli %a, %b : i32
      scf.reduce.return %c : i32
    }
  }
  vector.print %sum : i32
  vector.print %product : i32

  %start = arith.constant dense<9> : tensor<4x7xi32>
  %tiles = scf.forall (%i, %j) = (0, 1) to (4, %c7) step (2, 3) shared_outs(%out = %start) -> (tensor<4x7xi32>) {
    %old = tensor.extract_slice %out[%i, %j] [2, 2] [1, 1] : tensor<4x7xi32> to tensor<2x2xi32>
    %k = arith.addi %i, %j : index
    %x = arith.index_cast %k : index to i32
    %new = tensor.insert %x into %old[%c1, %c0] : tensor<2x2xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %out[%i, %j] [2, 2] [1, 1] : tensor<2x2xi32> into tensor<4x7xi32>
    }
  }
  %any = tensor.cast %tiles : tensor<4x7xi32> to tensor<*xi32>
  call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
  %squares = memref.alloca() : memref<3xindex>
  scf.forall (%i) in (3) {
    %square = index.mul %i, %i
    memref.store %square, %squares[%i] : memref<3xindex>
  }
  %four = memref.load %squares[%c2] : memref<3xindex>
  %is_less = index.cmp ult(%four, %c7)
  vector.print %is_less : i1

  %low = arith.constant 100 : i8
  %high = arith.constant -100 : i8
  %step = arith.constant 25 : i8
  scf.for unsigned %i = %low to %high step %step : i8 {
    vector.print %i : i8
  }
  %last = scf.for %i = %high to %low step %step iter_args(%seen = %low) -> (i8) : i8 {
    scf.yield %i : i8
  }
  vector.print %last : i8
  %inner = scf.execute_region -> i32 {
    cf.cond_br %is_less, ^yes, ^give(%sum : i32)
  ^give(%given: i32):
    scf.yield %given : i32
  ^yes:
    %exact = arith.divsi %product, %one exact : i32
    cf.br ^give(%exact : i32)
  }
  vector.print %inner : i32
  return
}
