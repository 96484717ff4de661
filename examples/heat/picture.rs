//! Saves temperatures as a PNG.

use crate::common::Outcome;
use std::path::Path;

/// From cold to hot.
const COLOURS: [[f32; 3]; 5] =
    [[5., 5., 30.], [90., 20., 120.], [210., 60., 70.], [250., 160., 20.], [255., 255., 200.]];

/// `temperatures` are a square of values from 0 to 1. A small one is enlarged.
pub fn save(path: &Path, temperatures: &[f32]) -> Outcome {
    let side = temperatures.len().isqrt();
    let zoom = 512_usize.div_ceil(side);
    let width = side * zoom;
    let pixel = |k: usize| colour(temperatures[k / width / zoom * side + k % width / zoom]);

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, width as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&(0..width * width).flat_map(pixel).collect::<Vec<_>>())?;
    writer.finish()?;
    Ok(std::fs::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

fn colour(temperature: f32) -> [u8; 3] {
    let place = temperature.clamp(0.0, 1.0) * (COLOURS.len() - 1) as f32;
    let (below, above) = (COLOURS[place.floor() as usize], COLOURS[place.ceil() as usize]);
    [0, 1, 2].map(|k| (below[k] + (above[k] - below[k]) * place.fract()) as u8)
}

#[test]
fn saves_rows_from_the_top() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    save(file.path(), &[0.0, 1.0, 0.5, 0.0])?;
    let mut pixels = vec![0; 512 * 512 * 3];
    png::Decoder::new(std::io::BufReader::new(file.reopen()?)).read_info()?.next_frame(&mut pixels)?;
    let at = |i: usize, j: usize| &pixels[3 * (512 * i + j)..][..3];
    assert_eq!([at(255, 255), at(255, 256), at(256, 255)], [[5, 5, 30], [255, 255, 200], [210, 60, 70]]);
    Ok(())
}
