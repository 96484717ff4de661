use gpu_fuse::fuse;

pub struct Settings(f32);

impl Settings {
    fn rate(&self) -> f32 {
        self.0
    }
}

#[fuse]
mod steps {
    use super::Settings;
    use gpu_fuse::Vector;

    fn rate(settings: &Settings) -> f32 {
        2.0 * settings.0
    }

    pub fn scale(x: &Vector<f32>, settings: &Settings) -> Vector<f32> {
        x * settings.rate()
    }
}

fn main() {}
