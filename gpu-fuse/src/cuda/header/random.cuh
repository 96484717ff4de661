// ---- Random draws. `math/philox.rs` has the same for the CPU, and says how words become numbers. ----

struct Words { u32 word[4]; };

DEVICE Words philox(u64 low, u64 high, u64 key) {
  u32 a = low, b = low >> 32, c = high, d = high >> 32, first = key, second = key >> 32;
  EACH(round, 10) {
    const u64 left = u64(a) * 0xd2511f53u, right = u64(c) * 0xcd9e8d57u;
    a = u32(right >> 32) ^ b ^ first, c = u32(left >> 32) ^ d ^ second, b = right, d = left;
    first += 0x9e3779b9u, second += 0xbb67ae85u;
  }
  return {{a, b, c, d}};
}

enum class Draw { uniform, normal, random_bits };

// The numbers that one counter gives.
template <Draw DRAW, class T> struct Drawn {
  using V = Compute<T>;
  static constexpr int COUNT = sizeof(V) == 8 ? 2 : 4;
  V values[COUNT];

  DEVICE Drawn(u64 block, u64 key, u64 counter) {
    const Words words = philox(block, counter, key);
    If<COUNT == 2, u64, u32> bits[COUNT];
    EACH(k, COUNT) bits[k] = COUNT == 2 ? words.word[2 * k % 4] | u64(words.word[(2 * k + 1) % 4]) << 32 : words.word[k];
    if constexpr (DRAW == Draw::random_bits) {
      EACH(k, COUNT) values[k] = V(bits[k]);
    } else if constexpr (DRAW == Draw::uniform) {
      constexpr int DIGITS = SAME<T, f64> ? 53 : SAME<T, f32> ? 24 : SAME<T, f16> ? 11 : 8;
      EACH(k, COUNT) values[k] = V(bits[k] >> (8 * sizeof(V) - DIGITS)) * V(1.0 / (u64(1) << DIGITS));
    } else if constexpr (COUNT == 2) {
      turn(0, (f64(bits[0] >> 11) + 0.5) * 0x1p-53, f64(i64(bits[1]) >> 11) * 0x1p-52);
    } else {
      EACH(k, 2) turn(2 * k, (f32(bits[2 * k]) + 0.5f) * 0x1p-32f, f32(i32(bits[2 * k + 1])) * 0x1p-31f);
    }
  }

  // Indexing by a variable would put the values in local memory.
  DEVICE V at(u64 position) const {
    V value = values[0];
    EACH(k, COUNT) if (position % COUNT == k) value = values[k];
    return value;
  }

 private:
  // The method of Box and Muller.
  DEVICE void turn(int first, V unit, V half_turns) {
    const V radius = sqrt(-2 * ln(unit));
    V sine, cosine;
    if constexpr (COUNT == 2) ::sincospi(half_turns, &sine, &cosine);
    else ::sincospif(half_turns, &sine, &cosine);
    values[first] = radius * cosine, values[first + 1] = radius * sine;
  }
};

template <Draw DRAW, class T> DEVICE Compute<T> draw(usize position, usize key, usize counter) {
  return Drawn<DRAW, T>(position / Drawn<DRAW, T>::COUNT, key, counter).at(position);
}
template <class T> DEVICE Compute<T> uniform(usize at, usize key, usize counter) {
  return draw<Draw::uniform, T>(at, key, counter);
}
template <class T> DEVICE Compute<T> normal(usize at, usize key, usize counter) {
  return draw<Draw::normal, T>(at, key, counter);
}
template <class T> DEVICE Compute<T> random_bits(usize at, usize key, usize counter) {
  return draw<Draw::random_bits, T>(at, key, counter);
}

// Only the rare packs that are not aligned come here, so they need no copy of the code for each lane.
template <Draw DRAW, class T> CALLED Compute<T> called_draw(usize position, usize key, usize counter) {
  return draw<DRAW, T>(position, key, counter);
}

// A batch of packs of `V` lanes. Neighbours in a pack share a counter, where their positions allow.
template <Draw DRAW, class T, int V, int N>
DEVICE void draw_batch(Compute<T> (&values)[N], const usize (&positions)[N], usize key, usize counter) {
  constexpr int COUNT = Drawn<DRAW, T>::COUNT;
  if constexpr (V < COUNT) {
    EACH(k, N) values[k] = draw<DRAW, T>(positions[k], key, counter);
  } else {
    EACH(group, N / COUNT) {
      const usize first = positions[group * COUNT];
      if (first % COUNT == 0 && positions[group * COUNT + 1] == first + 1) {
        const Drawn<DRAW, T> drawn(first / COUNT, key, counter);
        EACH(k, COUNT) values[group * COUNT + k] = drawn.values[k];
      } else {
        EACH(k, COUNT) values[group * COUNT + k] = called_draw<DRAW, T>(positions[group * COUNT + k], key, counter);
      }
    }
  }
}
