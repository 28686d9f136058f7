// How many steps the Collatz sequence takes, or -1 once it passes a limit.
func.func @collatz(%start: i32, %limit: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  cf.br ^test(%start, %zero : i32, i32)
^done:
  return %steps : i32
^odd:
  %three = arith.constant 3 : i32
  %triple = arith.muli %n, %three : i32
  %up = arith.addi %triple, %one : i32
  %too_far = arith.cmpi sgt, %up, %limit : i32
  cf.cond_br %too_far, ^give_up, ^next(%up : i32)
^test(%n: i32, %steps: i32):
  %is_one = arith.cmpi eq, %n, %one : i32
  cf.cond_br %is_one, ^done, ^step
^step:
  %is_odd = arith.trunci %n : i32 to i1
  %half = arith.shrsi %n, %one : i32
  cf.cond_br %is_odd, ^odd, ^next(%half : i32)
^next(%m: i32):
  %more = arith.addi %steps, %one : i32
  cf.br ^test(%m, %more : i32, i32)
^give_up:
  %minus = arith.subi %zero, %up : i32
  return %minus : i32
}

func.func @fibonacci(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  cf.switch %n : i32, [
    default: ^recur,
    0: ^give(%n : i32),
    1: ^give(%one : i32)
  ]
^recur:
  %a = arith.subi %n, %one : i32
  %b = arith.subi %a, %one : i32
  %x = call @fibonacci(%a) : (i32) -> i32
  %y = call @fibonacci(%b) : (i32) -> i32
  %sum = arith.addi %x, %y : i32
  cf.br ^give(%sum : i32)
^give(%r: i32):
  return %r : i32
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %limit = arith.constant 40 : i32
  cf.br ^head(%c1 : index)
^head(%i: index):
  %goes_on = arith.cmpi slt, %i, %c8 : index
  cf.cond_br %goes_on, ^body, ^end
^body:
  %n = arith.index_cast %i : index to i32
  %steps = call @collatz(%n, %limit) : (i32, i32) -> i32
  %f = call @fibonacci(%n) : (i32) -> i32
  vector.print %steps : i32 punctuation <comma>
  vector.print %f : i32
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%next : index)
^end:
  return
}
