//! Values on random inputs from SciPy 1.17.1, scikit-learn 1.9.1, statsmodels 0.15.0 and krippendorff 0.9.0, and the
//! edges at which floats go wrong.

use super::*;

#[track_caller]
fn assert_close(ours: f64, theirs: f64) {
    assert!((ours - theirs).abs() <= theirs.abs() * 1e-8, "{ours} against {theirs}");
}

#[test]
fn a_percentile_is_the_value_at_the_nearest_rank() {
    let at = |percent| percentile(&mut [50, 15, 40, 20, 35], percent);
    assert_eq!([0, 20, 21, 40, 50, 95, 100].map(at), [15, 15, 20, 20, 35, 50, 50].map(Some));
    assert_eq!(percentile(&mut [], 50), None);

    let (mut values, mut histogram) = ([7, 3, 7, 9, 3, 7, 1], Histogram::default());
    assert_eq!(histogram.percentile(50), None);
    histogram.extend(values.map(u64::from));
    for percent in 0..=100 {
        assert_eq!(histogram.percentile(percent), percentile(&mut values, percent).map(u64::from));
    }
}

#[test]
fn agreement_matches_scikit_learn_statsmodels_and_krippendorff() {
    // Least κ, least quadratic κ, Fleiss, then nominal and interval α with some ratings taken out.
    let cases = [
        (
            [
                "1111111000011011011011001110001111111101",
                "1011011000001000010001001010010011111101",
                "1111111001000000010010101011001111111111",
            ],
            [0.408602150538, 0.408602150538, 0.420289855072, 0.523333333333, 0.523333333333],
        ),
        (
            [
                "102101002120000222101020020100201212",
                "101201012110221202002102220102221212",
                "101101102120021202001220000102201112",
            ],
            [0.339449541284, 0.250780437045, 0.456095041322, 0.501501501502, 0.432062561095],
        ),
        (
            [
                "3231104420324403042342133443312003101442",
                "3231220223424402144343133343241013002442",
                "3031124021424023344324103343111003301442",
            ],
            [0.462450592885, 0.416393442623, 0.474053295933, 0.457526080477, 0.410246382479],
        ),
        (
            ["330303013033233322101210", "030100011031213010223022", "033300111130230212323232"],
            [0.146919431280, -0.081481481481, 0.214545454545, 0.187662901825, 0.064426961514],
        ),
    ];
    let labels = Categories::labels(5);
    let scores = Categories::scores(&["1", "1.5", "2", "2.5", "3"].map(exact));
    for (raters, expected) in cases {
        let unit = |unit: usize| raters.map(|ratings| u32::from(ratings.as_bytes()[unit] - b'0')).to_vec();
        let whole: Vec<Vec<u32>> = (0..raters[0].len()).map(unit).collect();
        let mut gapped = whole.clone();
        gapped.iter_mut().step_by(3).for_each(|unit| unit.truncate(2));
        gapped.iter_mut().step_by(4).for_each(|unit| _ = unit.remove(1));
        let sample = Sample::new((0..).zip(whole.clone()));
        let ours = [
            sample.value(&LeastKappa { categories: &labels, raters: 3 }),
            sample.value(&LeastKappa { categories: &scores, raters: 3 }),
            fleiss_kappa(&labels, whole.iter().map(|unit| (&unit[..], 1))),
            krippendorff_alpha(&labels, gapped.iter().map(|unit| (&unit[..], 1))),
            krippendorff_alpha(&scores, gapped.iter().map(|unit| (&unit[..], 1))),
        ];
        ours.into_iter().zip(expected).for_each(|(ours, theirs)| assert_close(ours.unwrap().to_f64(), theirs));
    }
}

fn confusion(cells: [u64; 4]) -> Confusion {
    let mut confusion = Confusion::default();
    let filled = [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter().zip(cells).filter(|(_, count)| *count > 0);
    filled.for_each(|(ratings, count)| confusion.add(ratings, count));
    confusion
}

#[test]
fn kappa_is_exact_and_undefined_for_constant_raters() {
    let labels = Categories::labels(2);
    assert_eq!(confusion([32, 0, 10, 58]).kappa(&labels), Exact::ratio(464, 589));
    assert_eq!(confusion([53, 1, 2, 4]).kappa(&labels), Some(exact("0.7")));
    assert_eq!(confusion([30, 0, 0, 0]).kappa(&labels), None);
    assert_eq!(confusion([27, 3, 0, 0]).kappa(&labels), Some(exact("0")));
    assert_eq!(confusion([0; 4]).kappa(&labels), None);
    assert_eq!(confusion([32, 0, 10, 58]).agreement(), Some(exact("0.9")));
    assert_eq!(confusion([32, 0, 10, 58]).prevalence(), Some((1, exact("0.63"))));
    assert_eq!(fleiss_kappa(&labels, [(&[1, 1, 1][..], 9)]), None);
    assert_eq!(krippendorff_alpha(&labels, [(&[1][..], 9)]), None);
}

#[test]
fn tails_match_scipy() {
    let alpha = exact("0.05");
    for (a, b, p) in [
        ((5, 9), (7, 14), 5.66630771302e-01),
        ((29, 60), (21, 45), 5.11420949598e-01),
        ((309, 700), (270, 650), 1.81141679643e-01),
        ((160045, 400000), (159736, 400000), 2.41030719183e-01),
        ((0, 5), (0, 5), 1.0),
    ] {
        assert_close(fisher(a, b, &alpha).p, p);
    }
    assert_eq!(format!("{:.6e}", fisher((89, 400), (12, 400), &alpha).p), "8.071419e-18");
    assert_eq!(format!("{:.6e}", fisher((182, 400), (23, 400), &alpha).p), "1.833731e-41");
    for (wins, losses, p) in [
        (5, 2, 0.2265625),
        (28, 22, 2.39943830849e-01),
        (461, 439, 2.41974006754e-01),
        (150412, 149588, 6.64729083032e-02),
        (79, 2, 3322.0 / 2f64.powi(81)),
        (0, 0, 1.0),
    ] {
        assert_close(mcnemar(wins, losses, &alpha).p, p);
    }
    for (hits, n, p, upper, lower) in [
        (10, 12, "0.9", 8.89130022255e-01, 3.40997748211e-01),
        (10, 200, "0.05", 5.45290191319e-01, 5.83067182081e-01),
        (2449, 5000, "0.5", 9.27395866274e-01, 7.65911902761e-02),
        (949682, 1000000, "0.95", 9.27937344593e-01, 7.26934581949e-02),
        (1, 9, "0", 0.0, 1.0),
        (8, 9, "1", 1.0, 0.0),
        (0, 0, "0.5", 1.0, 1.0),
    ] {
        assert_close(binomial_tail(hits, n, &exact(p), true), upper);
        assert_close(binomial_tail(hits, n, &exact(p), false), lower);
    }
}

#[test]
fn a_p_exactly_at_alpha_is_not_below_it() {
    assert!(!fisher((3, 3), (0, 3), &exact("0.05")).significant);
    assert!(fisher((3, 3), (0, 3), &exact("0.05000000000000000001")).significant);
    assert!(!mcnemar(5, 2, &exact("0.2265625")).significant);
    assert!(mcnemar(5, 2, &exact("0.22656250000000000001")).significant);
}

fn assert_ends(test: &ScoreTest, ends: [f64; 2]) {
    let found = test.interval().map(|end| end.to_f64());
    assert!((found[0] - ends[0]).abs() < 1e-8 && (found[1] - ends[1]).abs() < 1e-8, "{found:?} is not {ends:?}");
}

/// The values are from the binomial's moments in closed form. Each end toward one half is SciPy's `wilsoncc`.
#[test]
fn on_yes_or_no_scores_the_interval_is_wilsons() {
    for (hits, n, ends) in [
        (0, 10, [0.000000000, 0.344537218]),
        (10, 10, [0.655462782, 1.000000000]),
        (2, 20, [0.009423750, 0.331277597]),
        (14, 37, [0.223545961, 0.553445051]),
        (998, 4000, [0.236150685, 0.263273177]),
    ] {
        let sample = independent(repeated(&[(1, hits), (0, n - hits)]));
        assert_ends(&ScoreTest::of(&sample, &[0, 1].map(Exact::integer)).unwrap(), ends);
    }
}

/// The values are from Tango's closed form for the likeliest distribution.
#[test]
fn on_paired_yes_or_no_scores_the_interval_and_the_test_are_tangos() {
    for (wins, losses, n, ends, p) in [
        (0, 0, 20, [-0.187847172, 0.187847172], 2.469921e-01),
        (2, 2, 200, [-0.029333302, 0.029333302], 2.267786e-03),
        (30, 0, 400, [0.051454513, 0.106000990], 2.872578e-13),
        (9, 4, 25, [-0.102491641, 0.474475850], 5.224885e-02),
    ] {
        let sample = independent(repeated(&[(1, wins), (-1, losses), (0, n - wins - losses)]));
        let test = ScoreTest::of(&sample, &[-1, 1].map(Exact::integer)).unwrap();
        assert_ends(&test, ends);
        let found = test.significance(Side::Above, &exact("-0.05"), &exact("0.05"));
        assert!((found.p / p - 1.0).abs() < 1e-5 && found.significant == (p < 0.05), "{found:?}");
    }
}

#[test]
fn students_t_matches_scipy() {
    for (freedom, quantile) in
        [(1, 12.706204736), (2, 4.302652730), (3, 3.182446305), (4, 2.776445105), (19, 2.093024054), (200, 1.971896224)]
    {
        assert!((student::Student { freedom }.quantile(0.025) - quantile).abs() < 1e-8, "{freedom}");
    }
}

#[test]
fn holm_matches_statsmodels() {
    let adjusted = holm(&[0.04, 0.01, 0.03, 0.6, 0.011]);
    adjusted.into_iter().zip([0.09, 0.05, 0.09, 0.6, 0.05]).for_each(|(found, expected)| assert_close(found, expected));
}

#[test]
fn sign_flips_match_scipy() {
    let p = |differences: &[i64]| sign_flip(&independent(differences.to_vec()), &exact("0.05"), 0).p;
    assert_eq!(p(&[5, -4, 3, 7, -4, 8]), 0.171875);
    assert_eq!(p(&[5, -6, 2, -1, 5, -3, 1, 1, 1, 8, 9]), 0.09765625);
    assert_eq!(p(&[-5, 6, -4, -4, 1, 9, 2, 3, 5, 1, 1, 5, -4, 8, -1, 3]), 0.0871734619140625);
    assert_eq!((p(&[0, 0]), p(&[-1, -2]), p(&[])), (1.0, 1.0, 1.0));
    let drawn = p(&repeated(&[(-3, 400), (-1, 700), (0, 300), (1, 720), (3, 430)]));
    assert!((drawn - 0.1253).abs() < 0.01, "{drawn}");
    let three_clusters = Sample::new((0..30).map(|row| (row % 3, Exact::integer(1))));
    assert_close(sign_flip(&three_clusters, &exact("0.05"), 0).p, 0.125);
}

#[test]
fn one_cluster_has_no_interval_and_three_units_that_agree_have_a_wide_one() {
    let one_cluster = Sample::new([(0, exact("1")), (0, exact("2"))]);
    assert!(ScoreTest::of(&one_cluster, &[1, 5].map(Exact::integer)).is_none());
    let kappa = LeastKappa { categories: &Categories::labels(2), raters: 2 };
    let [low, high] = kappa.interval(&Sample::of_rows([vec![0, 0], vec![1, 1], vec![1, 1]])).unwrap();
    assert!(low < exact("0") && high == exact("1"), "{low} to {high}");
    assert_eq!(kappa.interval(&Sample::of_rows([vec![1, 1], vec![1, 1]])), None);
}

#[test]
fn the_detectable_difference_matches_statsmodels() {
    assert!((detectable_difference(400, 0.05).unwrap() - 0.08791).abs() < 1e-5);
    assert_eq!((detectable_difference(0, 0.05), sequential_items(0.05, 0.05, 0.05)), (None, None));
}
