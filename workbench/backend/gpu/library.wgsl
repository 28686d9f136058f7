// What WGSL lacks, or leaves to the device. A kernel gets only the functions that it calls.
// A blank line ends each. $T is i32 or i64, and $F is f32 or f64; $U is the unsigned type as wide.

// Stops nothing, since the other threads may be waiting at a barrier. The host raises the error.
fn fail(error: i32, x: i32, y: i32) {
  if (status[0] == 0) { status = array(launch.first_error + error, x, y, 0); }
}

fn inside(index: i32, size: i32, error: i32) -> i32 {
  if (index < 0 || index >= size) { fail(error, 0, 0); return 0; }
  return index;
}

// Mesa's software device leaves each loop at once, after a thread has made 65,535 trips in all.
fn check_loops(error: i32) {
  var trips = 0u;
  for (var i = 0u; i < launch.zero + 3u; i++) { trips ^= i + 4u; }
  if (trips != 7u) { fail(error, 0, 0); }
}

// A lane's partner is in its subgroup if that is large enough. If not, they meet in memory.
var<workgroup> exchange_$N: array<u32, $N>;
fn shuffle_xor_$N(x: u32, offset: u32, thread: i32, lanes: u32) -> u32 {
  if (offset < lanes) { return subgroupShuffleXor(x, offset); }
  exchange_$N[thread] = x;
  workgroupBarrier();
  let theirs = exchange_$N[u32(thread) ^ offset];
  workgroupBarrier();
  return theirs;
}

fn wrap(x: i32, bits: u32) -> i32 { return extractBits(x, 0u, bits); }

fn divsi_$T(x: $T, y: $T) -> $T { return select(x / y, -1, y == 0); }

fn remsi_$T(x: $T, y: $T) -> $T { return x - x / y * y; }

fn divui_$T(x: $T, y: $T) -> $T { return select($T($U(x) / $U(y)), -1, y == 0); }

fn remui_$T(x: $T, y: $T) -> $T { return x - $T($U(x) / $U(y)) * y; }

fn floordivsi_$T(x: $T, y: $T) -> $T {
  return divsi_$T(x, y) - $T(y != 0 && remsi_$T(x, y) != 0 && (x < 0) != (y < 0));
}

fn ceildivsi_$T(x: $T, y: $T) -> $T {
  return divsi_$T(x, y) + $T(y != 0 && remsi_$T(x, y) != 0 && (x < 0) == (y < 0));
}

fn minui_$T(x: $T, y: $T) -> $T { return $T(min($U(x), $U(y))); }

fn maxui_$T(x: $T, y: $T) -> $T { return $T(max($U(x), $U(y))); }

// WGSL takes the amount of a shift modulo the width.
fn shli_$T(x: $T, n: $T) -> $T { return select($T(0), x << u32(n), $U(n) < $BITS); }

fn shrui_$T(x: $T, n: $T) -> $T { return select($T(0), $T($U(x) >> u32(n)), $U(n) < $BITS); }

fn shrsi_$T(x: $T, n: $T) -> $T { return x >> u32(min($U(n), $BITS - 1)); }

fn ctpop_i32(x: i32) -> i32 { return countOneBits(x); }

fn ctpop_i64(x: i64) -> i64 { return i64(countOneBits(i32(x)) + countOneBits(i32(x >> 32u))); }

fn ctlz_i32(x: i32) -> i32 { return 31 - i32(firstLeadingBit(u32(x))); }

fn ctlz_i64(x: i64) -> i64 {
  let high = i32(x >> 32u);
  return i64(select(ctlz_i32(high), 32 + ctlz_i32(i32(x)), high == 0));
}

// The zero comes from the host, so no compiler can see through these two.
fn from_bits_$F(bits: $U) -> $F { return bitcast<$F>(bits | $U(launch.zero)); }

// A compiler may take `(x + c) - c` for x, unless the sum is kept from it.
fn keep_$F(x: $F) -> $F { return from_bits_$F(bitcast<$U>(x)); }

// A device may assume that there is no NaN. So these look at bits.
fn is_nan_$F(x: $F) -> bool { return bitcast<$U>(x) << 1u > $INFINITY << 1u; }

fn either_nan_$F(x: $F, y: $F) -> bool { return is_nan_$F(x) | is_nan_$F(y); }

// As an integer that sorts as the float does, with -0 below 0.
fn rank_$F(x: $F) -> $T {
  let bits = bitcast<$T>(x);
  return bits ^ $T($U(bits >> ($BITS - 1u)) >> 1u);
}

fn maximumf_$F(x: $F, y: $F) -> $F {
  return select(y, x, is_nan_$F(x) || (rank_$F(x) > rank_$F(y) && !is_nan_$F(y)));
}

fn minimumf_$F(x: $F, y: $F) -> $F {
  return select(y, x, is_nan_$F(x) || (rank_$F(x) < rank_$F(y) && !is_nan_$F(y)));
}

fn maxnumf_$F(x: $F, y: $F) -> $F {
  return select(select(maximumf_$F(x, y), x, is_nan_$F(y)), y, is_nan_$F(x));
}

fn minnumf_$F(x: $F, y: $F) -> $F {
  return select(select(minimumf_$F(x, y), x, is_nan_$F(y)), y, is_nan_$F(x));
}

fn copysign_$F(x: $F, y: $F) -> $F {
  let sign = $U(1) << ($BITS - 1u);
  return bitcast<$F>((bitcast<$U>(x) & ~sign) | (bitcast<$U>(y) & sign));
}

fn absf_$F(x: $F) -> $F { return bitcast<$F>(bitcast<$U>(x) << 1u >> 1u); }

// A device may lose the sign of a zero.
fn floor_$F(x: $F) -> $F { return copysign_$F(floor(x), x); }

fn ceil_$F(x: $F) -> $F { return copysign_$F(ceil(x), x); }

fn trunc_$F(x: $F) -> $F { return copysign_$F(trunc(x), x); }

fn roundeven_$F(x: $F) -> $F {
  let is_tie = abs(x) - trunc(abs(x)) == 0.5;
  return select(round_$F(x), 2 * round_$F(x / 2), is_tie);
}

fn round_$F(x: $F) -> $F {
  let whole = trunc(abs(x));
  return copysign_$F(select(whole, whole + 1, abs(x) - whole >= 0.5), x);
}

fn rsqrt_$F(x: $F) -> $F { return 1 / keep_$F(sqrt(x)); }

// What does not fit in so many bits saturates, and NaN gives 0.
fn fptosi_$F_$TO(x: $F, bits: u32) -> $TO {
  let half = $TO_UNSIGNED(1) << (bits - 1u);
  if (is_nan_$F(x)) { return 0; }
  if (abs(x) >= $F(half)) { return select($TO(half - 1), $TO(0 - half), x < 0); }
  return $TO(x);
}

fn fptoui_$F_$TO(x: $F, bits: u32) -> $TO {
  let half = $TO_UNSIGNED(1) << (bits - 1u);
  if (is_nan_$F(x) || x <= 0) { return 0; }
  return $TO(select($TO_UNSIGNED(x), half - 1 + half, x >= 2 * $F(half)));
}

// Long division, a bit at a time, so that it is exact however far apart the two are.
fn remf_$F(x: $F, y: $F) -> $F {
  let one = $U(1) << $FRACTION;
  let a = bitcast<$U>(absf_$F(x));
  let b = bitcast<$U>(absf_$F(y));
  if (b == 0 || a >= $INFINITY || b > $INFINITY) { return from_bits_$F($INFINITY | one >> 1u); }
  if (a < b) { return x; }
  let low = max(b >> $FRACTION, 1) - 1;
  let high = max(a >> $FRACTION, 1) - 1;
  let divisor = b - (low << $FRACTION);
  var rest = (a - (high << $FRACTION)) % divisor;
  for (var n = low; n < high; n++) { rest = (rest << 1u) % divisor; }
  var exponent = low;
  for (; rest != 0 && rest < one && exponent > 0; exponent--) { rest <<= 1u; }
  return copysign_$F(bitcast<$F>(select(rest + (exponent << $FRACTION), 0, rest == 0)), x);
}

fn to_bf16(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  return select(bitcast<f32>((bits + 0x7fff + (bits >> 16u & 1)) & 0xffff0000), x, is_nan_f32(x));
}

fn to_f16(x: f32) -> f32 {
  let bits = bitcast<u32>(absf_f32(x));
  var size = bitcast<f32>((bits + 0xfff + (bits >> 13u & 1)) & 0xffffe000);
  if (bits < 0x38800000) { size = round(abs(x) * 0x1p24f) * 0x1p-24f; }
  if (bits >= 0x477ff000) { size = from_bits_f32(0x7f800000); }
  return select(copysign_f32(size, x), x, is_nan_f32(x));
}

fn bits_of_bf16(x: f32) -> i32 { return bitcast<i32>(x) >> 16u; }

fn bf16_of_bits(bits: i32) -> f32 { return bitcast<f32>(bits << 16u); }

fn bits_of_f16(x: f32) -> i32 {
  let bits = bitcast<i32>(absf_f32(x));
  var size = select((bits - 0x38000000) >> 13u, i32(abs(x) * 0x1p24f), bits < 0x38800000);
  if (bits >= 0x7f800000) { size = 0x7c00 | (bits >> 13u & 0x3ff); }
  return size | (bitcast<i32>(x) >> 16u & -0x8000);
}

fn f16_of_bits(bits: i32) -> f32 {
  let size = bits & 0x7fff;
  let wide = (size << 13u) + select(0x38000000, 0x70000000, size >= 0x7c00);
  return copysign_f32(select(bitcast<f32>(wide), f32(size) * 0x1p-24f, size < 0x400), f32(bits));
}

// WGSL's own sin may be off by 2⁻¹¹, and its pow has no bound worth the name. The CPU's formulas
// for these work in doubles, which many devices lack.
fn wide_product(x: u32, y: u32) -> vec2<u32> {
  let a = vec2(x & 0xffff, x >> 16u);
  let b = vec2(y & 0xffff, y >> 16u);
  let middle = a.y * b.x + (a.x * b.x >> 16u);
  return vec2(x * y, a.y * b.y + (middle >> 16u) + ((a.x * b.y + (middle & 0xffff)) >> 16u));
}

// |x| in quarter turns: the nearest whole number, and what is left, as an angle. The 96 bits of 2/π
// that matter are picked by x's exponent: earlier ones make whole turns, and later ones too little.
fn quarter_turns(x: f32) -> vec2<f32> {
  if (abs(x) < 0.785) { return vec2(0, abs(x)); }
  var digits = array<u32, 8>($TWO_OVER_PI);
  let bits = bitcast<u32>(absf_f32(x));
  let first = (bits >> 23u) - 120;
  var low = 0u;
  var high = 0u;
  for (var i = 2u; i < 3; i--) {
    let at = first / 32 + i;
    let word = digits[at] << (first % 32) | digits[at + 1] >> 1u >> (31 - first % 32);
    let product = wide_product(word, (bits & 0x7fffff) | 0x800000);
    if (i == 2) { low = product.y; }
    if (i == 1) { low += product.x; high = product.y + u32(low < product.x); }
    if (i == 0) { high += product.x; }
  }
  let turns = (high + 0x20000000) >> 30u;
  let rest = i32(high - (turns << 30u));
  let coarse = f32(rest >> 8u) * 0x1p-22f;
  let fine = (f32(rest & 0xff) - f32(rest == -1) * 256 + f32(low) * 0x1p-32f) * 0x1p-30f;
  let small = select(coarse + fine, -f32(~low) * 0x1p-62f, rest == -1);
  return vec2(f32(turns), small * 1.5707964);
}

fn sine_of_turns(turns: u32, r: f32) -> f32 {
  let s = r * r;
  let sine = r + r * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s / 362880)));
  let tail = s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s / 3628800)));
  let size = select(sine, 1 + keep_f32(s * (tail - 0.5)), turns % 2 == 1);
  return select(size, -size, turns % 4 >= 2);
}

fn nan_unless_finite(x: f32, result: f32) -> f32 {
  return select(result, from_bits_f32(0x7fc00000), bitcast<u32>(absf_f32(x)) >= 0x7f800000);
}

fn sin_f32(x: f32) -> f32 {
  let angle = quarter_turns(x);
  let size = sine_of_turns(u32(angle.x), angle.y);
  return nan_unless_finite(x, bitcast<f32>(bitcast<u32>(size) ^ (bitcast<u32>(x) & 0x80000000)));
}

fn cos_f32(x: f32) -> f32 {
  let angle = quarter_turns(x);
  return nan_unless_finite(x, sine_of_turns(u32(angle.x) + 1, angle.y));
}

fn tan_f32(x: f32) -> f32 { return sin_f32(x) / cos_f32(x); }

fn head_of(x: f32) -> f32 { return from_bits_f32(bitcast<u32>(x) & 0xfffff000); }

// log x in two parts. The first has 12 bits, so that its product with 12 more is exact.
fn long_log(x: f32) -> vec2<f32> {
  let is_tiny = x < 0x1p-126f;
  let bits = bitcast<i32>(select(x, x * 0x1p24f, is_tiny));
  let shift = (bits - 0x3f3504f3) >> 23u;
  let m = bitcast<f32>(bits - (shift << 23u));
  let n = f32(shift - select(0, 24, is_tiny));
  let f = keep_f32(m - 1);
  let z = f / keep_f32(m + 1);
  let z_head = head_of(z);
  let sum_head = head_of(m + 1);
  let sum_rest = keep_f32(m - keep_f32(sum_head - 1));
  let z_rest = (keep_f32(f - z_head * sum_head) - z_head * sum_rest) / keep_f32(m + 1);
  let s = z * z;
  let series = z * s * (2.0 / 3 + s * (2.0 / 5 + s * (2.0 / 7 + s * (2.0 / 9 + s * 2.0 / 11))));
  let rest = keep_f32(keep_f32(2 * z_rest + series) + n * 3.1946183e-5);
  let head = head_of(n * 0.69311523 + 2 * z_head + rest);
  return vec2(head, keep_f32(keep_f32(n * 0.69311523 - head) + 2 * z_head) + rest);
}

fn powf_f32(x: f32, y: f32) -> f32 {
  let infinity = from_bits_f32(0x7f800000);
  let nan = from_bits_f32(0x7fc00000);
  if (bitcast<u32>(y) << 1u == 0 || bitcast<u32>(x) == 0x3f800000) { return 1; }
  if (either_nan_f32(x, y) || (x < 0 && x > -infinity && y != round(y))) { return nan; }
  var size = select(0, infinity, (abs(x) > 1) == (y > 0));
  if (abs(x) == 1) { size = 1; }
  let log = long_log(abs(x));
  if (x != 0 && abs(x) < infinity && abs(y) < 0x1p32f && abs(y * log.x) < 110) {
    let large = keep_f32(head_of(y) * log.x);
    let small = keep_f32(keep_f32(y - head_of(y)) * log.x + y * log.y);
    let sum = keep_f32(large + small);
    size = exp_f32(sum);
    if (size < infinity) { size += size * (keep_f32(large - sum) + small); }
  }
  return select(size, copysign_f32(size, x), keep_f32(y / 2) - floor(y / 2) == 0.5);
}

fn exp2_f32(x: f32) -> f32 { return powf_f32(2, x); }

fn log2_f32(x: f32) -> f32 {
  let is_power = (bitcast<u32>(x) & 0x7fffff) == 0;
  return select(log_f32(x) * 1.442695, round(log_f32(x) * 1.442695), is_power);
}

fn cbrt_f32(x: f32) -> f32 {
  if (x == 0 || bitcast<u32>(absf_f32(x)) >= 0x7f800000) { return x; }
  let root = exp_f32(log_f32(abs(x)) / 3);
  return copysign_f32(root + keep_f32(abs(x) / keep_f32(root * root) - root) / 3, x);
}
