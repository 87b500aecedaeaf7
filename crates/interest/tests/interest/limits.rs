//! The figures of `docs/limits.md`, each at its edge and one past it.

use super::*;

#[test]
fn a_view_has_8_layers_and_a_radius_of_1e9() {
    let error = |layers: &[f32]| Interest::<u32>::new(Config::new(layers)).err();
    let layers = [1., 2., 3., 4., 5., 6., 7., 8., 9.];
    assert_eq!([8, 9].map(|count| error(&layers[..count])), [None, Some(InterestError::Layers)]);
    assert_eq!([1e9, 1e9f32.next_up()].map(|radius| error(&[radius])), [None, Some(InterestError::Layers)]);
}

#[test]
fn every_index_sees_what_is_1e9_from_the_origin() {
    for (index, radius) in INDEXES.into_iter().flat_map(|index| [(index, 0.001), (index, 1e9)]) {
        let mut config = Config::new(&[radius]);
        config.index = index;
        let mut interest = Interest::new(config).unwrap();
        for (id, place) in (0..).zip([[1e9, -1e9], [-1e9, 1e9]]) {
            interest.set(EntityId(id), place).and(interest.set_viewer(id, place)).unwrap();
        }
        assert_eq!(changes(&mut interest), [Change::Enter(0); 2], "{index:?} {radius}");
        let past = [0.0, 1e9f32.next_up()];
        let outcomes = [interest.set(EntityId(0), past), interest.set_viewer(0, past)];
        assert_eq!(outcomes, [Err(InterestError::Place(past)); 2]);
    }
}

#[test]
fn there_are_1_048_576_viewers() {
    let mut interest = interest(Index::Grid);
    (0..1_048_576).for_each(|viewer| interest.set_viewer(viewer, [0.0; 2]).unwrap());
    let outcomes = [0, 1_048_576].map(|viewer| interest.set_viewer(viewer, [1.0; 2]));
    assert_eq!(outcomes, [Ok(()), Err(InterestError::TooMany)]);
}

#[test]
fn there_are_1_048_576_entities() {
    let mut interest = interest(Index::Grid);
    (0..1_048_576).for_each(|id| interest.set(EntityId(id), [0.0; 2]).unwrap());
    let outcomes = [0, 1_048_576].map(|id| interest.set(EntityId(id), [1.0; 2]));
    assert_eq!(outcomes, [Ok(()), Err(InterestError::TooMany)]);
}
