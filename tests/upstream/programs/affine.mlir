#band = affine_set<(i, j)[n] : (i - j >= 0, n - i - 1 >= 0)>
#even = affine_set<(i) : (i mod 2 == 0)>
func.func private @printMemrefI32(memref<*xi32>)

func.func @main() {
  %n = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %grid = memref.alloc() : memref<5x6xi32>
  affine.parallel (%i, %j) = (0, 0) to (5, 6) {
    %number = affine.linearize_index disjoint [%i, %j] by (5, 6) : index
    %value = arith.index_cast %number : index to i32
    %kept = affine.if #band(%i, %j)[%n] -> i32 {
      affine.yield %value : i32
    } else {
      affine.yield %zero : i32
    }
    affine.store %kept, %grid[4 - %i, %j] : memref<5x6xi32>
  }
  affine.for %i = 1 to %n {
    affine.for %j = max affine_map<(i) -> (i - 2, 0)>(%i) to min affine_map<(i)[n] -> (i + 3, n)>(%i)[%n] step 2 {
      affine.if #even(%i) {
        %x = affine.load %grid[%i floordiv 2, (%j + symbol(%n)) mod 3] : memref<5x6xi32>
        affine.store %x, %grid[%i ceildiv 2, %j * 2 + 1] : memref<5x6xi32>
      }
    }
  }
  %row = affine.vector_load %grid[1, 1] : memref<5x6xi32>, vector<4xi32>
  affine.vector_store %row, %grid[4, %n - 2] : memref<5x6xi32>, vector<4xi32>
  %any = memref.cast %grid : memref<5x6xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()

  %total = affine.for %k = 0 to 30 step 7 iter_args(%sum = %zero) -> (i32) {
    %i, %j = affine.delinearize_index %k into (5, 6) : index, index
    %x = memref.load %grid[%i, %j] : memref<5x6xi32>
    %next = arith.addi %sum, %x : i32
    affine.yield %next : i32
  }
  vector.print %total : i32
  %sum, %most = affine.parallel (%i, %j) = (0, max(1, %n - 4)) to (min(5, symbol(%n)), 6) step (1, 2) reduce ("addi", "maximumf") -> (i32, f32) {
    %x = affine.load %grid[%i, %j] : memref<5x6xi32>
    %f = arith.sitofp %x : i32 to f32
    affine.yield %x, %f : i32, f32
  }
  vector.print %sum : i32
  vector.print %most : f32
  %minus = arith.constant -7 : index
  %a, %b, %c = affine.delinearize_index %minus into (%n, 3) : index, index, index
  %v = vector.from_elements %a, %b, %c : vector<3xindex>
  vector.print %v : vector<3xindex>
  return
}
