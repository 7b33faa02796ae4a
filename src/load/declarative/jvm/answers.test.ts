import { describe, expect, test } from "vitest";
import { compileClojure } from "../clojure.ts";

async function printed(form) {
  const code = `(require '[clojure.string :as s]) (pr-str ${form})`;
  const operation = await compileClojure("test", { code, file: "/nowhere/a.clj" }, () => "");
  return operation([], { params: {}, log() {} });
}

const casesOf = (lines) =>
  lines
    .trim()
    .split("\n")
    .map((line) => line.trim().split("  =>  "));

// Each answer is what Clojure 1.12 prints on Java 17.
const answers = {
  arithmetic: String.raw`
    (+ 0.1M 0.2M)  =>  0.3M
    (+ 0.1 0.2)  =>  0.30000000000000004
    (* 1.10M 3)  =>  3.30M
    (- 1M 0.25M)  =>  0.75M
    (* 1.5M 1.5M)  =>  2.25M
    (+ 1M 0.5)  =>  1.5
    (+ 1M 1/2)  =>  1.5M
    (- 1.50M)  =>  -1.50M
    (/ 1M 4)  =>  0.25M
    (/ 10.00M 4)  =>  2.50M
    (/ 100M 0.1M)  =>  1.00E+3M
    (/ 0M 7)  =>  0M
    (/ 6.0M 2.00M)  =>  3M
    (with-precision 5 (/ 1M 3))  =>  0.33333M
    (with-precision 2 :rounding FLOOR (/ -2M 3))  =>  -0.67M
    (with-precision 2 (* 999M 1))  =>  1.0E+3M
    (with-precision 10 (/ 1M 4))  =>  0.25M
    (with-precision 3 (+ 1.234M 10M))  =>  11.2M
    (/ 1 3)  =>  1/3
    (+ 1/3 1/6)  =>  1/2
    (/ 4 2)  =>  2
    (/ 6 -4)  =>  -3/2
    (* 1/2 0.5)  =>  0.25
    (/ 2)  =>  1/2
    (- 1/2)  =>  -1/2
    (double 2/3)  =>  0.6666666666666667
    (str 7/2)  =>  "7/2"
    (= 1 (+ 1/3 1/3 1/3))  =>  true
    (* 1/2 4)  =>  2N
    (numerator 6/4)  =>  3
    (denominator 6/4)  =>  2
    (rationalize 0.25)  =>  1/4
    (rationalize 1.5M)  =>  3/2
    (ratio? (/ 3 2))  =>  true
    (/ 4.0 2)  =>  2.0
    (* 2 1.5)  =>  3.0
    (+ 1 1.0)  =>  2.0
    (inc 1.0)  =>  2.0
    (- 0.0)  =>  -0.0
    (* -1 0)  =>  0
    1e7  =>  1.0E7
    1e-4  =>  1.0E-4
    123456789.5  =>  1.234567895E8
    1e21  =>  1.0E21
    (str 1.0)  =>  "1.0"
    (str 1e7)  =>  "1.0E7"
    (str 0.0001)  =>  "1.0E-4"
    (str 1.50M)  =>  "1.50"
    (str 5N)  =>  "5"
    (str 1e3M)  =>  "1E+3"
    (str 0.00000001M)  =>  "1E-8"
    (str [1.0 2M 3N \a "b" nil])  =>  "[1.0 2M 3N \\a \"b\" nil]"
    (str nil 1 :a)  =>  "1:a"
  `,
  casts: String.raw`
    (int 3.9)  =>  3
    (int -3.9)  =>  -3
    (long 3000000000.5)  =>  3000000000
    (int \a)  =>  97
    (int 7/2)  =>  3
    (int 2.9M)  =>  2
    (byte 127)  =>  127
    (char 97)  =>  \a
    (double 1)  =>  1.0
    (float 0.1)  =>  0.1
    (double (float 0.1))  =>  0.10000000149011612
    (unchecked-int 3000000000)  =>  -1294967296
    (unchecked-byte 200)  =>  -56
    (unchecked-add 9223372036854775807 1)  =>  -9223372036854775808
    (unchecked-multiply 4294967296 4294967297)  =>  4294967296
    (unchecked-long 1e30)  =>  9223372036854775807
    (bigint 1.9)  =>  1N
    (bigint "12")  =>  12N
    (bigdec 0.1)  =>  0.1M
    (bigdec 1)  =>  1M
    (bigdec 2.0)  =>  2.0M
    (bigdec "1.50")  =>  1.50M
    (bigdec 1/8)  =>  0.125M
    (bigint 1e20)  =>  100000000000000000000N
  `,
  "large numbers and remainders": `
    (+' 9223372036854775807 1)  =>  9223372036854775808N
    (reduce * 1N (range 1 25))  =>  620448401733239439360000N
    (inc 9007199254740992)  =>  9007199254740993
    9007199254740993  =>  9007199254740993
    99999999999999999999  =>  99999999999999999999N
    0xFFFFFFFFFFFFFFF  =>  1152921504606846975
    2r101  =>  5
    017  =>  15
    (quot 7 2)  =>  3
    (quot -7 2)  =>  -3
    (rem -7 2)  =>  -1
    (mod -7 2)  =>  1
    (mod 7 -2)  =>  -1
    (quot 7.5 2)  =>  3.0
    (rem 7.5 2)  =>  1.5
    (mod -7.5 2)  =>  0.5
    (quot 7.5M 2)  =>  3.0M
    (rem 7.5M 2)  =>  1.5M
    (mod 7/2 2)  =>  3/2
    (rem 1 0.1)  =>  0.0
    (quot 9007199254740993 2)  =>  4503599627370496
    (mod 9007199254740993 10)  =>  3
    (quot 10M 0.1M)  =>  1.0E+2M
  `,
  "equality and order": String.raw`
    (= 1 1.0)  =>  false
    (== 1 1.0)  =>  true
    (= 1 1N)  =>  true
    (= 1M 1)  =>  false
    (= 1.0M 1.00M)  =>  true
    (= 0.5 1/2)  =>  false
    (== 0.5 1/2 0.5M)  =>  true
    (= 0.5 0.5M)  =>  false
    (not= 2 2.0)  =>  true
    (= 0.0 -0.0)  =>  true
    (= ##NaN ##NaN)  =>  false
    (= [1 2N] [1N 2])  =>  true
    (= {:a 1} {:a 1N})  =>  true
    (= [1] [1.0])  =>  false
    (contains? #{1} 1.0)  =>  false
    (contains? #{1.0} 1.0)  =>  true
    (get {1N :a} 1)  =>  :a
    (get {1 :a} 1N)  =>  :a
    (distinct [1 1.0 1M 1.0])  =>  (1 1.0 1M)
    (case 2.0 2 :long 2.0 :double)  =>  :double
    (distinct [1N 1])  =>  (1N)
    (count (set [1N 1]))  =>  1
    (frequencies [1N 1])  =>  {1N 2}
    ({1N :a} 1)  =>  :a
    (#{1N} 1)  =>  1N
    (case 1 1N :y :n)  =>  :y
    (= #{1} #{1N})  =>  true
    (< 1/3 0.34 1M)  =>  true
    (> 9007199254740993 9007199254740992)  =>  true
    (max 1 2.0)  =>  2.0
    (max 1 1.0)  =>  1.0
    (min 1/2 0.6)  =>  1/2
    (abs -1/2)  =>  1/2
    (abs -2.0)  =>  2.0
    (abs -1.50M)  =>  1.50M
    (max 1 ##NaN)  =>  ##NaN
    (int? 1.0)  =>  false
    (integer? 1N)  =>  true
    (int? 1N)  =>  false
    (float? 1.0)  =>  true
    (double? 1)  =>  false
    (decimal? 1M)  =>  true
    (number? 1/2)  =>  true
    (rational? 0.5)  =>  false
    (zero? 0.0M)  =>  true
    (odd? 9007199254740993)  =>  true
    (pos-int? 1.0)  =>  false
    (sort [3 1/2 2.0 1M 9007199254740993])  =>  (1/2 1M 2.0 3 9007199254740993)
    (sort-by :a > [{:a 1M} {:a 2.5}])  =>  ({:a 2.5} {:a 1M})
    (sort #(- %1 %2) [3.0 1.0 2.0])  =>  (1.0 2.0 3.0)
    (sort [[2.0 "a"] [1 "b"]])  =>  ([1 "b"] [2.0 "a"])
    (sorted-set 2.0 1/2 1)  =>  #{1/2 1 2.0}
    (sorted-map 2M :a 1 :b)  =>  {1 :b, 2M :a}
    (max-key :a {:a 1.0} {:a 1/2})  =>  {:a 1.0}
    (sort ["b" "B" nil "é"])  =>  (nil "B" "b" "é")
    (compare "a" "c")  =>  -2
    (compare "ab" "a")  =>  1
    (compare 1 1.0)  =>  0
    (compare :a :c)  =>  -2
    (compare \a \d)  =>  -3
    (compare nil 1)  =>  -1
    (compare [1] [0 0])  =>  -1
    (compare true false)  =>  1
    (range 0 1 0.25)  =>  (0 0.25 0.5 0.75)
    (range 0 1 1/3)  =>  (0 1/3 2/3)
    (range 3.0)  =>  (0 1 2)
    (range 1.0 3)  =>  (1.0 2.0)
    (range 3 0 -1)  =>  (3 2 1)
    (take 2 (range))  =>  (0 1)
    (range 0M 0.3M 0.1M)  =>  (0M 0.1M 0.2M)
    (take 2N [1 2 3])  =>  (1 2)
    (repeat 2.5 :a)  =>  (:a :a)
    (nth [1 2 3] 3/2)  =>  2
    (partition 2N [1 2 3 4])  =>  ((1 2) (3 4))
    (take (/ 5 2) [1 2 3 4])  =>  (1 2 3)
    (drop (/ 5 2) [1 2 3 4])  =>  (4)
    (bit-shift-left 1 40)  =>  1099511627776
    (bit-and 0xFFFFFFFFFF 0xF00000000F)  =>  1030792151055
    (bit-or 4294967296 1)  =>  4294967297
    (bit-xor -1 4294967296)  =>  -4294967297
    (bit-not 4294967296)  =>  -4294967297
    (unsigned-bit-shift-right -1 1)  =>  9223372036854775807
    (bit-shift-right -8 1)  =>  -4
    (bit-test 4294967296 32)  =>  true
  `,
  "Java's classes": String.raw`
    (Math/round 2.5)  =>  3
    (Math/round -2.5)  =>  -2
    (Math/floor 2.5)  =>  2.0
    (Math/ceil -0.5)  =>  -0.0
    (Math/pow 2 10)  =>  1024.0
    (Math/sqrt 16)  =>  4.0
    (Math/abs -3)  =>  3
    (Math/abs -3.0)  =>  3.0
    (Math/rint 2.5)  =>  2.0
    (Math/floorDiv -7 2)  =>  -4
    (Math/signum -2.0)  =>  -1.0
    Math/PI  =>  3.141592653589793
    (java.lang.Math/log10 1000)  =>  3.0
    (Long/parseLong "9007199254740993")  =>  9007199254740993
    (Integer/parseInt "-12")  =>  -12
    (Integer/parseInt "ff" 16)  =>  255
    (Double/parseDouble " 1e3 ")  =>  1000.0
    (Long/valueOf "5")  =>  5
    (Integer. "7")  =>  7
    Integer/MAX_VALUE  =>  2147483647
    (Integer/toHexString -1)  =>  "ffffffff"
    (Boolean/parseBoolean "TRUE")  =>  true
    (String/valueOf 1.0)  =>  "1.0"
    (parse-long "9007199254740993")  =>  9007199254740993
    (parse-long "1.0")  =>  nil
    (parse-long "9223372036854775808")  =>  nil
    (parse-double "2")  =>  2.0
    (parse-double "x")  =>  nil
    (read-string "[1.0 1/2 0.1M \\a]")  =>  [1.0 1/2 0.1M \a]
    (clojure.edn/read-string "{:a 2.50M}")  =>  {:a 2.50M}
    (.setScale 2.345M 2 java.math.RoundingMode/HALF_UP)  =>  2.35M
    (.setScale 2.345M 2 java.math.RoundingMode/HALF_EVEN)  =>  2.34M
    (.setScale 2M 2)  =>  2.00M
    (.divide 1M 3M 4 BigDecimal/ROUND_DOWN)  =>  0.3333M
    (.stripTrailingZeros 100.0M)  =>  1E+2M
    (.toPlainString 1e3M)  =>  "1000"
    (BigDecimal. "1.10")  =>  1.10M
    (BigDecimal. 0.1)  =>  0.1000000000000000055511151231257827021181583404541015625M
    (.intValue 3000000000)  =>  -1294967296
    (.doubleValue 1/4)  =>  0.25
    (.scale 1.50M)  =>  2
    (.equals 1.0M 1.00M)  =>  false
    (.compareTo 1.0M 1.00M)  =>  0
    (.add 1M 0.5M)  =>  1.5M
  `,
  "String's methods": String.raw`
    (.replace "a-b-c" "-" "_")  =>  "a_b_c"
    (.replace "a.b" "." "$&")  =>  "a$&b"
    (.replace "aa" \a \b)  =>  "bb"
    (.replaceAll "a1b22" "\\d+" "<$0>")  =>  "a<1>b<22>"
    (.replaceFirst "a.b.c" "\\." "-")  =>  "a-b.c"
    (.matches "abc" "b")  =>  false
    (.matches "abc" "a.c")  =>  true
    (vec (.split "a.b..c.." "\\."))  =>  ["a" "b" "" "c"]
    (vec (.split "a.b" "."))  =>  []
    (vec (.split "a,b,c" "," 2))  =>  ["a" "b,c"]
    (.length "héé")  =>  3
    (.charAt "abc" 1)  =>  \b
    (.substring "hello" 1 3)  =>  "el"
    (.indexOf "hello" "l")  =>  2
    (.indexOf "hello" 108)  =>  2
    (.contains "abc" "b")  =>  true
    (.isEmpty "")  =>  true
    (.startsWith "abc" "b" 1)  =>  true
    (.equalsIgnoreCase "É" "é")  =>  true
    (.compareTo "a" "c")  =>  -2
    (.toUpperCase "ß")  =>  "SS"
    (.hashCode "hello")  =>  99162322
    (count (.trim "\u00a0a "))  =>  2
    (.toString 2.0)  =>  "2.0"
    (-> " a-a " .trim (.replace "a" "b"))  =>  "b-b"
    (.. "a-a" (replace "a" "b") toUpperCase)  =>  "B-B"
    (. "a-a" replace "a" "b")  =>  "b-b"
    (. "a-a" (replace "a" "b"))  =>  "b-b"
    (map (memfn toUpperCase) ["a"])  =>  ("A")
    (. Math floor 1.5)  =>  1.0
    (.indexOf [1 2] 2)  =>  1
    (.size [1])  =>  1
  `,
  characters: String.raw`
    (first "ab")  =>  \a
    (seq "ab")  =>  (\a \b)
    (nth "ab" 1)  =>  \b
    (get "ab" 0)  =>  \a
    (get "ab" 5)  =>  nil
    (last "ab")  =>  \b
    (map int "ab")  =>  (97 98)
    (frequencies "aab")  =>  {\a 2, \b 1}
    (apply str (reverse "abc"))  =>  "cba"
    (filter #{\a \e} "cafe")  =>  (\a \e)
    (char? \a)  =>  true
    (char? "a")  =>  false
    (string? \a)  =>  false
    (sort "ba")  =>  (\a \b)
    (into [] "ab")  =>  [\a \b]
    (reduce conj [] "ab")  =>  [\a \b]
    (partition 2 "abcd")  =>  ((\a \b) (\c \d))
    (let [[a b & c] "abcd"] [a b c])  =>  [\a \b (\c \d)]
    ((fn [[a]] a) "xy")  =>  \x
    (for [c "ab"] c)  =>  (\a \b)
    (mapcat identity ["ab" "c"])  =>  (\a \b \c)
    (into [] cat ["ab"])  =>  [\a \b]
    (case (first "a") \a 1 2)  =>  1
    (loop [[x & r] "ab" n []] (if x (recur r (conj n x)) n))  =>  [\a \b]
    (loop [[x] "ab"] x)  =>  \a
    (zipmap "ab" [1 2])  =>  {\a 1, \b 2}
    (apply concat ["a" "b"])  =>  (\a \b)
    (get-in {:a "xy"} [:a 1])  =>  \y
    (if-let [[a] "q"] a)  =>  \q
    (Character/isDigit \1)  =>  true
    (Character/toUpperCase \a)  =>  \A
    (char (inc (int \a)))  =>  \b
    (str \newline \")  =>  "\n\""
    (pr-str \space \( \;)  =>  "\\space \\( \\;"
    (print-str \a "b" 1.0 2M 3N)  =>  "a b 1.0 2M 3N"
  `,
  "clojure.string": String.raw`
    (s/split "a,b,," #",")  =>  ["a" "b"]
    (s/split "a,b,," #"," -1)  =>  ["a" "b" "" ""]
    (s/split "abc" #"")  =>  ["a" "b" "c"]
    (s/split "a1b" #"(\d)")  =>  ["a" "b"]
    (s/split "" #",")  =>  [""]
    (s/split ",a" #",")  =>  ["" "a"]
    (s/split "," #",")  =>  []
    (s/split "a b c" #" " 2)  =>  ["a" "b c"]
    (s/split-lines "a\r\nb\n\n")  =>  ["a" "b"]
    (s/replace "a.b" "." "$&$1")  =>  "a$&$1b"
    (s/replace "ab" #"(a)" "$1$1\\$")  =>  "aa$b"
    (s/replace "ab" #"a" "$0$0")  =>  "aab"
    (s/replace "a1" #"\d" #(str % %))  =>  "a11"
    (s/replace "a1" #"(a)(\d)" (fn [[_ a b]] (str b a)))  =>  "1a"
    (s/replace-first "aa" #"a" "b")  =>  "ba"
    (s/replace "aa" \a \b)  =>  "bb"
    (s/replace "ab" "" "-")  =>  "-a-b-"
    (s/replace "a" #"(a)" "$12")  =>  "a2"
    (s/replace "a" #"a" (s/re-quote-replacement "$1"))  =>  "$1"
    (s/join "," [1.0 nil 2M :a])  =>  "1.0,,2,:a"
    (s/join "abc")  =>  "abc"
    (s/join \- "abc")  =>  "a-b-c"
    (count (s/trim "\u00a0a\u2003"))  =>  2
    (s/blank? "\u00a0")  =>  false
    (s/blank? nil)  =>  true
    (s/capitalize "hELLO")  =>  "Hello"
    (s/upper-case :a)  =>  ":A"
    (s/index-of "abc" \c)  =>  2
    (s/index-of "abc" "x")  =>  nil
    (s/last-index-of "aba" "a")  =>  2
    (s/escape "a<" {\< "&lt;"})  =>  "a&lt;"
    (s/reverse "a😀")  =>  "😀a"
    (s/trim-newline "a\r\n")  =>  "a"
  `,
  regexes: String.raw`
    (re-find #"\p{Alpha}+" "éab1")  =>  "ab"
    (re-find #"\p{L}+" "éab1")  =>  "éab"
    (re-find #"\Aa\z" "a")  =>  "a"
    (re-find #"a$" "a\n")  =>  "a"
    (re-find #"\Q.*\E" "a.*")  =>  ".*"
    (re-find #"(?i)É" "é")  =>  nil
    (re-find #"(?iu)É" "é")  =>  "é"
    (re-find #"a(?i)B" "ab")  =>  "ab"
    (re-find #"(?i)[^a-c]" "Bd")  =>  "d"
    (re-find #"(?x) a b # c" "ab")  =>  "ab"
    (re-find #"\s" "\u00a0")  =>  nil
    (re-find #"[a-z&&[^aeiou]]+" "abcde")  =>  "bcd"
    (re-find #"\h" "a b")  =>  " "
    (re-matches #"a|ab" "ab")  =>  "ab"
    (re-matches #"(a)(b)?" "a")  =>  ["a" "a" nil]
    (re-seq #"\d*" "a12")  =>  ("" "12" "")
    (re-seq #"x" "a")  =>  nil
    (re-seq #"." "😀a")  =>  ("😀" "a")
    (re-seq #"(?m)^\w$" "a\r\nb\n")  =>  ("a" "b")
    (re-find #"(?s)a.b" "a\nb")  =>  "a\nb"
    (re-find #"(\w)\1" "abb")  =>  ["bb" "b"]
    (re-seq #"\b\p{L}+\b" "café au")  =>  ("café" "au")
    (re-find #"[]\-\/]+" "a]-/")  =>  "]-/"
    (re-find #"[\w.-]+@" "a.b-c@")  =>  "a.b-c@"
    (re-find #"\p{IsGreek}" "aβ")  =>  "β"
    (str #"a/\d")  =>  "a/\\d"
    #"\""  =>  #"\""
    (re-find (re-pattern "\\p{Punct}") "a!")  =>  "!"
    (re-find #"(?<=a)b" "ab")  =>  "b"
    (re-find #"[\w-.]+" "a-.")  =>  "a-."
    (re-find #"a}" "a}")  =>  "a}"
    (re-find #"[a&b]+" "a&b")  =>  "a&b"
  `,
  format: String.raw`
    (format "%s %s %s %d %5d|%-5d|%05d %,d %+d %(d" 1.0 nil :a 9007199254740993 1 1 -1 1234567 1 -1)  =>  "1.0 null :a 9007199254740993     1|1    |-0001 1,234,567 +1 (1)"
    (format "%.2f %.2f %.0f %f %,.2f %08.2f %.1f" 1.005 2.675M 2.5 1.5 1234567.891 -1.5 -0.04)  =>  "1.01 2.68 3 1.500000 1,234,567.89 -0001.50 -0.0"
    (format "%e %.2E %.1e %e" 12345.678 0.00012 9.99 0.0)  =>  "1.234568e+04 1.20E-04 1.0e+01 0.000000e+00"
    (format "%x %X %o %#x %08x %c %b %b %%%n" -1 255 8 255 255 \a nil 0)  =>  "ffffffffffffffff FF 10 0xff 000000ff a false true %\n"
    (format "%2$s %1$s %<s %.2s %5s|%-5s|%S" "abc" "d" "e" "f")  =>  "d abc abc ab     d|e    |F"
    (format "%.20f %f %.2f" 0.1 1e20 ##NaN)  =>  "0.10000000000000000000 100000000000000000000.000000 NaN"
    (with-out-str (printf "%d!" 1) (println 1.0 \a) (prn 1M))  =>  "1!1.0 a\n1M\n"
  `,
  "exceptions and collections": String.raw`
    (try (/ 1 0) (catch ArithmeticException e (.getMessage e)))  =>  "Divide by zero"
    (try (Long/parseLong "x") (catch NumberFormatException e (ex-message e)))  =>  "For input string: \"x\""
    (try (throw (Exception. "a")) (catch Exception e (.getMessage e)))  =>  "a"
    (try (throw (ex-info "a" {:b 1})) (catch clojure.lang.ExceptionInfo e (ex-data e)))  =>  {:b 1}
    (try (slurp "/nowhere") (catch java.io.IOException e :none))  =>  :none
    (try (nth [] 1) (catch IndexOutOfBoundsException e :out))  =>  :out
    (try (inc nil) (catch Throwable t :t))  =>  :t
    (apply + (range 200000))  =>  19999900000
    (apply max (range 200000))  =>  199999
    (count (apply str (repeat 200000 "a")))  =>  200000
    (count (apply concat (repeat 200000 [1])))  =>  200000
    (apply map + [[1 2] [3 4]])  =>  (4 6)
    (take 2 (apply concat (repeat [1])))  =>  (1 1)
    (apply :a [{:a 1}])  =>  1
    (apply = (repeat 200000 1))  =>  true
    (keys {:a 1 :b 2})  =>  (:a :b)
    (nth nil 1)  =>  nil
    (get nil 1 :d)  =>  :d
    (get-in {:a nil} [:a :b] :d)  =>  :d
    (get-in {:a nil} [:a])  =>  nil
    (get-in {} [:a :b])  =>  nil
    (contains? [1] 0)  =>  true
    (contains? {:a nil} :a)  =>  true
    (contains? #{nil} nil)  =>  true
    (get [1 2] 1.0)  =>  nil
    (into {} (map (fn [x] [x x])) [1])  =>  {1 1}
    (transduce (map inc) + 0 [1 2])  =>  5
    (reduce + 1.0 [])  =>  1.0
    (sequence (take 1) [1 2])  =>  (1)
    (drop-last [1 2])  =>  (1)
    (nthrest "abc" 1)  =>  (\b \c)
    (merge-with + {:a 1M} {:a 2})  =>  {:a 3M}
    (keyword 1)  =>  nil
    (name :a/b)  =>  "b"
    (keyword "a/b")  =>  :a/b
    (symbol "a")  =>  a
    (boolean 0)  =>  true
    (str true)  =>  "true"
    (count "😀")  =>  2
    (empty? "")  =>  true
    (not-empty "a")  =>  "a"
    (identical? :a :a)  =>  true
    (str 'a)  =>  "a"
    (str {:a 1.0})  =>  "{:a 1.0}"
    (str '(1 2))  =>  "(1 2)"
    (dotimes [i 2.5] i)  =>  nil
    (let [a (atom 0)] (dotimes [i 3] (swap! a + i)) (doseq [x [1 2]] (swap! a + x)) @a)  =>  6
    (do (defrecord P [x]) (defmulti f :k) (defmethod f 1 [_] 1.0) [(:x (->P 1)) (f {:k 1}) (= (->P 1) {:x 1})])  =>  [1 1.0 false]
    (clojure.set/union #{1.0} #{1.0})  =>  #{1.0}
    (clojure.walk/postwalk #(if (number? %) (inc %) %) {:a [1M 1/2]})  =>  {:a [2M 3/2]}
    (vec (int-array 2))  =>  [0 0]
    (vec (double-array [1]))  =>  [1.0]
  `,
};

describe.each(Object.keys(answers))("%s", (topic) => {
  test.each(casesOf(answers[topic]))("%s", async (form, answer) => {
    expect(await printed(form)).toBe(answer);
  });
});

test.each(
  casesOf(`
    (/ 1M 3)  =>  Non-terminating decimal expansion; no exact representable decimal result.
    (int 3000000000)  =>  Value out of range for int: 3000000000
    (byte 200)  =>  Value out of range for byte: 200
    (short 40000)  =>  Value out of range for short: 40000
    (long 1e19)  =>  Value out of range for long: 1.0E19
    (int "1")  =>  int takes numbers, but was given "1"
    (int nil)  =>  int takes numbers, but was given nil
    (char -1)  =>  Value out of range for char: -1
    (float 1e39)  =>  Value out of range for float: 1.0E39
    (+ 9223372036854775807 1)  =>  long overflow
    (* 4294967296 4294967296)  =>  long overflow
    (dec Long/MIN_VALUE)  =>  long overflow
    (quot 1 0)  =>  Divide by zero
    (mod 1 0)  =>  Divide by zero
    (mod 1.0 0)  =>  Divide by zero
    (< "a" "b")  =>  < takes numbers, but was given "a"
    (> nil 1)  =>  > takes numbers, but was given nil
    (max nil 1)  =>  max takes numbers, but was given nil
    (zero? nil)  =>  zero? takes numbers, but was given nil
    (pos? "1")  =>  pos? takes numbers, but was given "1"
    (even? 2.0)  =>  even? takes whole numbers, but was given 2.0
    (sort [1 "a"])  =>  comparing with a string takes strings, but was given 1
    (take nil [1])  =>  take takes numbers, but was given nil
    (Integer/parseInt "12abc")  =>  For input string: "12abc"
    (Integer/parseInt "3000000000")  =>  For input string: "3000000000"
    (Long/parseLong " 1")  =>  For input string: " 1"
    (Double/parseDouble "")  =>  For input string: ""
    (.setScale 2.345M 2)  =>  Rounding necessary
    (.substring "abc" 2 10)  =>  a substring is out of range: begin 2, end 10, length 3
    (.substring "abc" 2 1)  =>  a substring is out of range: begin 2, end 1, length 3
    (.charAt "abc" 3)  =>  a substring is out of range: begin 3, end 4, length 3
    (.replace "abc" #"b" "x")  =>  .replace takes a string, but was given #"b"
    (.toUpperCase nil)  =>  .toUpperCase takes an object, but was given nil
    (subs "abc" 1 10)  =>  a substring is out of range: begin 1, end 10, length 3
    (subs "abc" -1)  =>  a substring is out of range: begin -1, end 3, length 3
    (subs nil 0)  =>  subs takes a string, but was given nil
    (s/split "a,b" ",")  =>  split takes a regex, but was given ","
    (s/replace "ab" #"a" "$&")  =>  Illegal group reference $ in the replacement $&
    (s/replace "ab" #"a" "$2")  =>  No group 2
    (s/includes? "null" nil)  =>  includes? takes a string, but was given nil
    (s/lower-case nil)  =>  lower-case takes a string, but was given nil
    (re-find #"a" nil)  =>  re-find takes a string, but was given nil
    (re-find #"1" 1)  =>  re-find takes a string, but was given 1
    (format "%d" 1.5)  =>  %d takes whole numbers, but was given 1.5
    (format "%.2f" 1)  =>  %.2f takes a double or a decimal, but was given 1
    (format "%.2f" 1/2)  =>  %.2f takes a double or a decimal, but was given 1/2
    (format "%s")  =>  format has no value for %s
    (try (assert false) (catch Exception e :caught))  =>  Assert failed: false
    (contains? '(1) 0)  =>  contains? takes a map, a set or a vector, but was given (1)
    (subs "abc")  =>  subs takes numbers, but was given nil
    (assoc [1] 1.0 2)  =>  Vector's key for assoc must be a number.
    ([1 2] 1.0)  =>  Key must be integer
    (:a 1 2 3)  =>  Wrong number of args (3) passed to: :a
    (rand-nth [])  =>  No item 0 in vector of length 0
    (pop [])  =>  Can't pop empty vector
    (subvec [1] 0 2)  =>  Index out of bounds
`),
)("%s fails, as on the JVM", async (form, message) => {
  await expect(printed(form)).rejects.toThrow(message);
});

test.each(
  casesOf(String.raw`
    (/ 1.0 0)  =>  Divide by zero
    (/ 1.0 0.0)  =>  Divide by zero
    (= \a "a")  =>  the character \a never equals the string "a": compare (str character)
    (re-find #"a*+a" "aaa")  =>  the regex a*+a has the possessive quantifier *+, which is not supported
    (re-matches #"(?:(a)|b)+" "ab")  =>  the regex (?:(a)|b)+ has an optional group inside a repetition: write group 1 as (?:…)
    (re-find #"(a)?\1b" "b")  =>  the regex (a)?\1b has a back reference to a group that may not match, which is not supported
    (format "%g" 1.5)  =>  format does not support %g
    (try (.getBytes "a") (catch Exception e :caught))  =>  the method .getBytes is not supported on "a"
    (hash "a")  =>  hash would not give the JVM's number
    (str #inst "2020-01-01")  =>  str would not print a date or an exception as Java does: use inst-ms or ex-message
    (java.time.LocalDate/parse "2020-01-01")  =>  Unable to resolve symbol: java.time.LocalDate/parse
    (instance? String "a")  =>  Unable to resolve symbol: String
    (class 1)  =>  Unable to resolve symbol: class
`),
)("%s is refused by name", async (form, message) => {
  await expect(printed(form)).rejects.toThrow(message);
});
